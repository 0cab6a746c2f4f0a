// Samples with stack copies, from perf events. They are so large that the rings hold only a
// moment's worth, so a thread of their own moves what is used of each into a queue.
#pragma once

#include "capture/event_queue.h"
#include "capture/perf_event.h"

struct perf_samples {
    struct perf_rings rings;
    struct perf_event_attr attributes;
    struct event_queue *queue;
    int epoll_fd, end_fd;
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; // For the rings' contents, and what follows.
    struct buffer head;
    bool may_repeat;
    struct map owners;
};

enum { PERF_FULL_COPY_BYTES = 65528 };

// `may_repeat` says that a thread may be subscribed to and also inherit its creator's events. Close
// it after a failure too.
must_use struct error *perf_samples_open(struct perf_samples *samples, u32 rate_hz, bool may_repeat,
                                         struct event_queue *queue);
void perf_samples_close(struct perf_samples *samples);

// As for perf_rings_add.
must_use struct error *perf_samples_subscribe(struct perf_samples *samples, int pid,
                                              unsigned long flags);

// Queues all samples up to the time that it returns, in order of time.
u64 perf_samples_collect(struct perf_samples *samples);

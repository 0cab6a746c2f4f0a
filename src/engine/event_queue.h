// Events on their way to the collector from a thread that must never wait for the collector's lock,
// because a target or a ring is waiting for it.
#pragma once

#include <pthread.h>

#include "collect/collector_cpu_time.h"
#include "collect/collector_events.h"
#include "collect/collector_samples.h"
#include "target/memory/copied_memory.h"

// A sample that owns what it refers to, and whose native stack is still to be walked.
struct taken_sample {
    struct raw_sample raw; // Without its pointers and counts.
    char comm[16];
    struct registers registers; // If the native status is NATIVE_MORE.
    u64_vector kernel;
    struct managed_stack managed;
    bool is_out_of_reach; // We may not run on its CPU, and so cannot preempt its thread.
    bool is_partial;      // It could not be completed from live memory, and is likely to need that.
    bool brings_code;     // Copies of managed code that no earlier sample had.
    u64 configs_stamp;    // Of the runtimes that `managed` was read for.
    struct copied_memory memory;
    struct buffer arguments; // Its process's command line at `arguments_ns`, if that was read.
    u64 arguments_ns;
    // It may stand for several periods. All have its time: earlier, the zone may have been another.
    u32 extra_periods;
};

struct taken_sample *taken_sample_new(void);
void taken_sample_free(struct taken_sample *sample);

// The result points into the sample, and to `walk`.
struct raw_sample taken_sample_raw(struct taken_sample *sample, struct native_walk *walk);

enum queued_kind {
    QUEUED_ADOPT,
    QUEUED_FORK,
    QUEUED_EXEC,
    QUEUED_MAPPING,
    QUEUED_EXIT,
    QUEUED_SAMPLE,
    QUEUED_UNATTRIBUTED,
    QUEUED_NOTE,
};

// Owns all that it points to.
struct queued_event {
    enum queued_kind kind;
    u64 time_ns;
    u32 pid, tid;
    u32 parent_pid, inner_pid;
    char *text; // A thread's name, a mapping's path or a note.
    struct buffer arguments;
    struct mapping_event mapping;
    struct taken_sample *sample;
    u64 cpu_ns; // That is unattributed.
    enum unattributed_cause cause;
};

typedef vector(struct queued_event) queued_events;

struct event_queue {
    pthread_mutex_t lock;
    queued_events events;
    size_t sample_bytes;
    u64 lost_samples;
    int wake_fd;
    bool has_woken;
};

// Close it after a failure too.
must_use struct error *event_queue_open(struct event_queue *queue, int epoll_fd);
void event_queue_close(struct event_queue *queue);

// Takes over what the event owns. A sample that finds the queue full is counted as lost.
void event_queue_push(struct event_queue *queue, struct queued_event event);
printf_like(2) void event_queue_note(struct event_queue *queue, const char *format, ...);
void event_queue_lose(struct event_queue *queue, u64 samples);

// Asks for a drain now, and not at the next interval.
void event_queue_wake(struct event_queue *queue);

// Empties the queue, and tells the collector what was lost. The result is for
// queued_events_deliver.
queued_events event_queue_take(struct event_queue *queue, struct collector *collector);

// The same for a queue that several threads fill. It takes the events up to that time, in order.
queued_events event_queue_take_until(struct event_queue *queue, struct collector *collector,
                                     u64 until_ns);

// Frees the events too. `prepare` may be NULL; it may change a sample, or drop it by returning
// false.
void queued_events_deliver(queued_events *events, struct collector *collector,
                           bool (*prepare)(void *context, struct taken_sample *sample),
                           void *context);

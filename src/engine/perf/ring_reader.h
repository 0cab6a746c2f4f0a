// The thread that moves the samples of one CPU's ring into the queue. They are so large that a ring
// holds only a moment's worth.
//
// While a process is to be read live, the thread sits on that CPU. Each sample wakes it, and so
// preempts the thread that was sampled before it runs another instruction, or nearly always. The
// ring's records of switches tell whether it did.
#pragma once

#include "engine/perf/events.h"
#include "engine/perf/live_stacks.h"
#include "engine/perf_event/ring.h"

struct ring_reader_options {
    struct event_queue *queue;
    struct live_programs *programs;
    struct perf_events *events;
    bool holds_back; // It sits on the CPU anyway, to preempt a thread that would fill the ring.
    bool may_repeat; // A thread may be subscribed to, and also inherit its creator's events.
    u64 nap_ns;      // Between batches, if each sample wakes the thread though none has to.
};

struct ring_reader;

// On success the caller owns *out. The ring must outlive it.
must_use struct error *ring_reader_start(struct perf_ring *ring,
                                         const struct ring_reader_options *options,
                                         struct ring_reader **out);
void ring_reader_free(struct ring_reader *reader);

// Has it look at the programs again.
void ring_reader_wake(struct ring_reader *reader);

// Returns the time up to which the ring's samples are in the queue. That is `now_ns`, unless the
// thread is about to read one live. With `is_last` it does not wait for that.
u64 ring_reader_collect(struct ring_reader *reader, u64 now_ns, bool is_last);

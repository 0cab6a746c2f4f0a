// The perf engine's events. They write to the rings of the clocks, and are told apart by their ids.
#pragma once

#include <pthread.h>

#include "engine/event/call_filter.h"
#include "engine/event_queue.h"
#include "engine/perf_event/ring.h"

// What is opened for each thread and CPU.
struct sampled_event {
    const struct event_spec *spec;
    struct perf_event_attr attributes;
    struct call_filter filter;
    size_t site; // Of a breakpoint.
    u64 counted;
    u64 sampled; // Atomic.
};

struct perf_events {
    vector(struct sampled_event) all;
    struct perf_rings *rings;
    pthread_mutex_t lock;
    struct map by_id; // -> An index in `all`.
};

// `clock` are the attributes of the clocks that write to those rings.
void perf_events_open(struct perf_events *events, const struct source_options *options,
                      struct perf_rings *rings, const struct perf_event_attr *clock);
void perf_events_close(struct perf_events *events);

// As for perf_rings_add.
must_use struct error *perf_events_subscribe(struct perf_events *events, int pid,
                                             unsigned long flags);
void perf_events_note_process(struct perf_events *events, struct collector *collector, u32 pid);

// For any thread. NULL for a clock.
struct sampled_event *perf_events_find(struct perf_events *events, u64 id);

// Switches the events off and reads their counts. It comes before the rings' events are closed.
void perf_events_stop(struct perf_events *events);

// Each tells the collector what the events lack: at the start, and after the last drain.
void perf_events_note_limits(const struct perf_events *events, struct collector *collector);
void perf_events_note_missing(const struct perf_events *events, struct collector *collector);

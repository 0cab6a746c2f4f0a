// Samples with stack copies, from perf events: the clocks, their rings, and a reader for each ring.
#pragma once

#include "collect/source.h"
#include "engine/perf/ring_reader.h"

struct perf_samples {
    struct perf_rings rings;
    struct perf_event_attr attributes;
    struct perf_events events;
    struct live_programs programs;
    vector(struct ring_reader *) readers;
    bool is_open;
};

// `news` are the side band's rings, which must outlive it. Close it after a failure too.
must_use struct error *perf_samples_open(struct perf_samples *samples,
                                         const struct source_options *options,
                                         const struct perf_rings *news, struct event_queue *queue);
void perf_samples_close(struct perf_samples *samples);

// As for perf_rings_add.
must_use struct error *perf_samples_subscribe(struct perf_samples *samples, int pid,
                                              unsigned long flags);

// Says what a process runs now, or that it has ended, and whether to read it live.
void perf_samples_describe(struct perf_samples *samples, const struct process *process,
                           bool is_wanted);

// Returns a time up to which all samples are in the queue, in no order. Later ones may be there
// too.
u64 perf_samples_collect(struct perf_samples *samples, bool is_last);

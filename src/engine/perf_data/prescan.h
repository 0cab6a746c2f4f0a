// The first pass over a perf.data. It finds damage before anything is written, and learns what the
// second pass needs from its start: which event to take, its rate, and the span of time.
#pragma once

#include "base/interner.h"
#include "engine/perf_data/recorded_files.h"

struct prescan_event {
    u64 samples;
    bool chosen;
};

struct prescan {
    vector(struct prescan_event) events; // As the file's.
    u32 first_chosen;
    u32 rate_hz;
    u64 first_ns, last_ns; // Of the records that have a time; zeros if none has.
    u64 lost_samples;
    struct interner notes; // Ids 1 and up.
};

// `wanted` is the name of an event, or NULL for the one that best stands for time on the CPU. Each
// mapping is noted in `files`. Free the survey after a failure too.
must_use struct error *prescan_run(struct prescan *prescan, struct perf_data *data,
                                   struct recorded_files *files, const char *wanted);
void prescan_free(struct prescan *prescan);

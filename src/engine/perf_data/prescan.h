// The first pass over a perf.data. It finds damage before anything is written, and learns what the
// second pass needs from its start: what each event becomes, the rate, and the span of time.
#pragma once

#include "base/interner.h"
#include "engine/perf_data/event_roles.h"
#include "engine/perf_data/recorded_files.h"

struct prescan {
    struct event_roles roles;
    u32 rate_hz;
    u64 first_ns, last_ns; // Of the records that have a time; zeros if none has.
    u64 lost_samples;
    struct interner notes; // Ids 1 and up.
};

// `wanted` is as for event_roles_assign. Each mapping is noted in `files`. Free the prescan after a
// failure too.
must_use struct error *prescan_run(struct prescan *prescan, struct perf_data *data,
                                   struct recorded_files *files, const char *wanted);
void prescan_free(struct prescan *prescan);

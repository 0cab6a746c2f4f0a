// Counts and logs what will never arrive. Drops with one reason share a line, at most one a minute,
// so that a full spool does not fill the log too. All zeros is a fresh one.
#pragma once

#include "agent/delivery/delivery.h"

struct drops {
    struct backend_drops {
        u64 requests, samples;
        u64 unlogged_samples;
        char *reason; // Of the unlogged ones, or of the last line.
        u64 quiet_until_ns;
    } backends[BACKEND_COUNT];
};

void drops_add(struct drops *drops, enum backend_kind kind, u64 requests, u64 samples,
               const char *reason);

// Logs what is due by `now_ns`, and returns when more will be: UINT64_MAX for never.
u64 drops_log(struct drops *drops, u64 now_ns);

// Logs the rest.
void drops_free(struct drops *drops);

// Which thread waited how long for the GIL, at which line, and who held it meanwhile.
// docs/waiting.md gives the rule.
#pragma once

#include "analysis/waits/gil_holds.h"
#include "analysis/waits/waits.h"

struct gil_row {
    thread_id thread;
    struct wait_place place;
    thread_id holder;            // 0 if unknown, or if nobody had it.
    function_id holder_function; // 0 if unknown.
    bool unheld;
    u64 weight;
};

enum gil_use {
    GIL_USE_HOLDING, // On the CPU or off it.
    GIL_USE_AWAITING,
    GIL_USE_RUNNING_WITHOUT,
    GIL_USE_IDLE_WITHOUT,
    GIL_USE_COUNT,
};

// GIL_USE_COUNT where there is no GIL, or none was read.
enum gil_use gil_use_of(const struct sample *sample);

// Shares out one wait at a time.
struct gil_blamer {
    const struct profile *profile;
    struct gil_holds holds;
    struct wait_places places;
    u64 period_ns;
    vector(struct gil_row) shares; // Of the latest wait. They add up to it.
};

struct gil_blamer gil_blamer_new(const struct profile *profile);
void gil_blamer_split(struct gil_blamer *blamer, const struct sample *wait);
void gil_blamer_free(struct gil_blamer *blamer);

// Counts only the samples for which the GIL could be read.
struct gil_thread {
    thread_id thread;
    u64 by_use_ns[GIL_USE_COUNT];
    u64 weight;
};

struct gil_blame {
    vector(struct gil_row) rows;       // Heaviest first. They add up to `weight`.
    vector(struct gil_thread) threads; // Longest wait first.
    u64 weight;
};

void gil_blame_build(struct gil_blame *blame, const struct profile *profile);
void gil_blame_free(struct gil_blame *blame);

// A thread's name, "nobody" or "unknown".
const char *gil_holder_name(const struct profile *profile, const struct gil_row *row);

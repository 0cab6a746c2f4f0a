// The samples of `peak` and `live`: the blocks that were held at one moment. And for any memory
// measure, what the recorder lost.
#pragma once

#include "analysis/heap/peak.h"
#include "recording/heap_rows.h"

struct held_heap {
    sample_vector blocks; // In order of time. Empty for the other measures.
    u64 moment_ns;
    bool is_at_exit; // The command has exited, and each process counts with what it held then.

    u64 lost_allocations, lost_frees;
    u64 last_lost_free_ns;
    u64 doubtful_bytes; // The most that the lost frees can have released of `blocks`.
    bool is_damaged;    // Any number of frees may be missing.
};

// Follows a recording for one measure. It must not move.
struct heap_follower {
    enum heap_measure measure;
    struct heap_replay replay;
    struct heap_peak peak;
};

void heap_follower_init(struct heap_follower *follower, const struct recording *recording,
                        struct heap_scope scope, enum heap_measure measure);
void heap_follower_free(struct heap_follower *follower);

// Brings `held`, which starts as all zeros, up to date; see heap_replay_advance.
void heap_follower_advance(struct heap_follower *follower, struct held_heap *held);

// From here on, only what is allocated later counts.
void heap_follower_restart(struct heap_follower *follower);

// All that at once, for a recording that does not grow.
void held_heap_find(struct held_heap *held, const struct recording *recording,
                    struct heap_scope scope, enum heap_measure measure);
void held_heap_free(struct held_heap *held);

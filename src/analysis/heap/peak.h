// Finds the heap's highest point during a replay, and what it held then.
//
// The highest value of a noisy estimate is too high: where the heap stays level while its blocks
// are replaced, it is the moment with the luckiest samples, three or four standard errors up. So
// the samples are also split at random into two independent halves. Each half picks its own highest
// moment, and the other is measured there, which its luck had no part in choosing (cross-fitting).
// What the plain maximum has above that is taken off the blocks that the moments do not share.
// Where the heap has one clear peak all moments agree, and nothing is taken off.
#pragma once

#include "analysis/heap/replay.h"

enum { PEAK_SPLITS = 8, PEAK_HALVES = 2 * PEAK_SPLITS }; // Halves n and n ^ 1 belong together.

// A moment is the number of a step: each begin and each end of a block is one.
struct peak_half {
    double bytes; // Its estimate of the whole heap.
    double bytes_at_peak;
    double highest, other_there;
    u64 moment;
    bool is_at_highest;
};

struct ended_block {
    struct sample sample;
    u64 first_step, end_step;
};

// All zeros is a new one.
struct heap_peak {
    u64 step;
    double bytes, highest;
    u64 moment, time_ns;
    struct peak_half halves[PEAK_HALVES];
    vector(struct ended_block) ended; // Blocks of that moment which have ended since.
};

struct heap_observer heap_peak_observer(struct heap_peak *peak);
void heap_peak_free(struct heap_peak *peak);

// Appends the blocks of the highest point so far, with corrected weights.
void heap_peak_list(const struct heap_peak *peak, const struct heap_replay *replay,
                    sample_vector *out);

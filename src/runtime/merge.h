// Puts the native frames of a sample and those of all its runtimes into one stack, in true order.
#pragma once

#include "runtime/interleave.h"
#include "runtime/runtime_set.h"

// All zeros is a new one.
struct merger {
    merged_frames frames; // The last result, innermost first. Its indexes count through all walks.
    struct interleaving parts[PROCESS_RUNTIME_LIMIT];
};

struct merge_verdict {
    enum merge_result result;
    struct managed_outcome outcome; // Of the walk that it is due to; all zeros if there was none.
};

// A runtime of the set that has no walk counts as one that has no frames.
struct merge_verdict merger_run(struct merger *merger, const struct runtime_set *runtimes,
                                const struct merge_input *native,
                                const struct managed_walks *walks);
void merger_free(struct merger *merger);

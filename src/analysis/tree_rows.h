// A call tree of functions, or its inverse, as rows with a depth: each row is followed by those
// below it, heaviest first. Only what is kept is ever built, since the whole inverse of a tree can
// have as many nodes as its stacks have frames.
#pragma once

#include "analysis/flat_profile.h"

// A limit of 0 is none.
struct tree_rows_request {
    // At depth 0 are the functions with self time, and below each row its callers. A row's total is
    // the part of that self time that was reached through it.
    bool callers;
    bool fold_recursion; // A function that calls itself gets one row.
    u32 max_rows;        // The heaviest are kept.
    u32 max_levels;
    u64 min_weight;
};

// False if a limit left rows out.
bool tree_rows_build(struct ranking *outline, const struct profile *profile,
                     const struct tree_rows_request *request);

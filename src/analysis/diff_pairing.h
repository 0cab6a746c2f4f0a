// Finds out which things of one name, in several versions of a program, are the same thing.
//
// No two of one version are. Where no version has more than one, they all are. Otherwise they are
// divided by what a rebuild keeps, the most durable first, and those that find no partner by one
// trait try the next.
#pragma once

#include "base/types.h"

struct candidate {
    u64 version;
    const char *signature, *path; // "" where unknown.
    u32 line, variant;            // As in a function's row.
    u32 index;                    // The caller's.
    u32 group;                    // The result: equal for those that are the same.
    u64 trait;                    // Scratch.
};

// What becomes of those of several versions that cannot be paired.
enum leftovers { LEFTOVERS_APART, LEFTOVERS_TOGETHER };

// Reorders the candidates, and returns how many groups there are. Those count from 0.
u32 pair_up(struct candidate *candidates, size_t count, enum leftovers leftovers);

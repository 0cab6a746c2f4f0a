// The program's own functions, each with the weight of the library code that it calls; and what is
// left when they are taken out.
#pragma once

#include "analysis/flat_profile.h"

// A line of an own function, and the function of a library that it calls there.
struct own_call {
    frame_id line, callee;
    u64 weight;
};

// Stacks that have none of the wanted frames, by the library that they are in.
struct outside_row {
    const char *name;
    u64 weight;
};

struct outside {
    vector(struct outside_row) rows; // Heaviest first.
    u64 weight;
    struct interner names;
};

// The heaviest such call of the function that `frame` is in. All zeros if it makes none.
struct own_call own_heaviest_call(const struct profile *profile, frame_id frame);

// Whether the innermost frames alone would miss the program's own code: more than a twentieth of
// all weight is in what it calls.
bool own_code_is_buried(const struct profile *profile);

// `key` is RANK_BY_OWN_FUNCTION or RANK_BY_MANAGED_FUNCTION.
void outside_build(struct outside *outside, const struct profile *profile, enum ranking_key key);
void outside_free(struct outside *outside);

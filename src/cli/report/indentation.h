// The twigs of a tree in text. Only a fork indents, so that deep stacks stay on the screen: a row
// without a twig of its own is the only one below the row above it.
#pragma once

#include "analysis/flat_profile.h"

// All zeros is a new one.
struct indentation {
    struct buffer bars;
    u32_vector sizes; // By depth: how much of `bars` the rows at that depth stand behind.
    struct buffer text;
};

// By row: whether a later row has the same parent. The caller frees it.
bool *outline_find_followed(const struct ranking *outline);

// What stands before the next row. It lasts until the next call.
const char *indentation_next(struct indentation *indentation, u32 depth, bool forked,
                             bool followed);
void indentation_free(struct indentation *indentation);

// Labels under which the functions of two builds of a program meet. They leave out what a rebuild
// or a move changes: lines, folders, the compiler's suffixes, addresses and process ids. Functions
// of one name are paired and spelled as identity.h says.
#pragma once

#include "analysis/call_tree.h"

enum side { BEFORE, AFTER, SIDE_COUNT };

struct matching {
    const struct profile *profiles[SIDE_COUNT];
    struct interner names;
    struct identities identities;
    vector(bool) is_own; // By identity.
};

void matching_init(struct matching *matching, const struct profile *before,
                   const struct profile *after);
void matching_free(struct matching *matching);

// For either of the two profiles.
struct frame_naming matching_naming(const struct matching *matching);

// The same, for only the functions that either side takes for the program's own.
struct frame_naming matching_own_naming(struct matching *matching);

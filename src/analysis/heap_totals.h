// The four values of a heap profile as pprof and its backends know it, for each thread, stack, zone
// and set of labels.
#pragma once

#include "analysis/labelled_totals.h"

struct heap_totals {
    struct labelled_totals totals; // With `heap` set.
    // What to write them with. It has the measure that was asked for, and the stacks of all four
    // values. It is only a view: its samples must not be read, and it must not be closed.
    struct profile profile;
    struct profile allocated, held;
};

// `like` has a memory measure. What is in use is that of `peak` if it is that, and else of `live`.
// Free it after a failure too.
must_use struct error *heap_totals_build(struct heap_totals *heap, const struct profile *like);
void heap_totals_free(struct heap_totals *heap);

// Like "alloc_space" and "bytes".
const char *heap_value_name(enum heap_value value);
const char *heap_value_unit(enum heap_value value);

// The one that is the profile's measure.
enum heap_value heap_value_of(const struct profile *profile);

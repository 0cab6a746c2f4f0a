// A profile's totals, further split by the zone and the labels that the samples had.
//
//     scoped(labelled_totals_free) struct labelled_totals totals;
//     labelled_totals_build(&totals, profile);
//     ... totals.list.items[i].total, labelled_totals_labels(&totals, i) ...
#pragma once

#include "analysis/profile.h"

struct labelled_total {
    struct stack_total total;
    u32 labels; // Equal for equal lists, and 0 for none.
};

struct labelled_totals {
    vector(struct labelled_total) list; // In order of first appearance.
    struct interner lists;              // Names and values in turn, each with a NUL after it.
    vector(struct label) scratch;
};

// It reads the samples only if the recording has zones.
void labelled_totals_build(struct labelled_totals *totals, const struct profile *profile);
void labelled_totals_free(struct labelled_totals *totals);

// As zone_lookup_labels gives them. The list lasts until the next call, and its texts for good.
struct label_list labelled_totals_labels(struct labelled_totals *totals, size_t index);

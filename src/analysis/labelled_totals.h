// A profile's totals, further split by the zone and the labels that the samples had.
//
//     scoped(labelled_totals_free) struct labelled_totals totals;
//     labelled_totals_build(&totals, profile);
//     ... totals.list.items[i].total, labelled_totals_labels(&totals, i) ...
#pragma once

#include "analysis/profile.h"

enum heap_value { ALLOC_OBJECTS, ALLOC_SPACE, INUSE_OBJECTS, INUSE_SPACE, HEAP_VALUE_COUNT };

struct labelled_total {
    struct stack_total total;
    u64 elf_addr;               // 0 unless they are by address.
    u32 labels;                 // Equal for equal lists, and 0 for none.
    u64 heap[HEAP_VALUE_COUNT]; // See heap_totals.h.
};

struct labelled_totals {
    vector(struct labelled_total) list; // In order of first appearance.
    struct interner lists;              // Names and values in turn, each with a NUL after it.
    vector(struct label) scratch;
    struct buffer text;
    bool has_heap;
    bool is_by_address;
};

// It reads the samples only if the recording has zones.
void labelled_totals_build(struct labelled_totals *totals, const struct profile *profile);
// The same, further split by the address of the innermost frame.
void labelled_totals_build_by_address(struct labelled_totals *totals,
                                      const struct profile *profile);
void labelled_totals_free(struct labelled_totals *totals);

// For building them from several profiles: the total that the reader's latest sample adds to, which
// is valid until the next call. `indexes` starts as labelled_totals_index() and is the caller's.
struct labelled_total *labelled_totals_find(struct labelled_totals *totals, struct map *indexes,
                                            struct profile_reader *in, const struct sample *sample);

static inline struct map labelled_totals_index(void)
{
    return map_of(u64[4], size_t);
}

// As zone_lookup_labels gives them. The list lasts until the next call, and its texts for good.
struct label_list labelled_totals_labels(struct labelled_totals *totals, size_t index);

// Finds the innermost of many address ranges, which may nest and overlap. Add them all, seal the
// index, then search it. All zeros is an empty index.
#pragma once

#include "base/vector.h"

struct range {
    u64 start;
    u64 value;
    u32 size;
    u32 outer; // One more than the index of the nearest earlier range that ends later; 0 if none.
};

typedef vector(struct range) range_index;

static inline u64 range_end(const struct range *range)
{
    return range->start + range->size;
}

static inline bool range_holds(const struct range *range, u64 address)
{
    return address - range->start < range->size;
}

// False, and nothing is added, for a range too large to be code.
bool range_index_add(range_index *index, u64 start, u64 size, u64 value);

// Sorts by start, in linear time. Ranges that start together keep their order.
void range_index_seal(range_index *index);

// How many ranges start at or before the address.
size_t range_index_rank(const range_index *index, u64 address);

// The last range, in sorted order, that holds the address; or NULL.
const struct range *range_index_find(const range_index *index, u64 address);

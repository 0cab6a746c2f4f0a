// Finds the instances of a type that keeps no list of them, among all that the garbage collector
// tracks. Python 3.8 and later, with a GIL.
//
// Objects join each of the collector's lists at its tail, when they are made or when they survive a
// collection. So a list is read from there, and only as far as it has changed.
#pragma once

#include "base/map.h"
#include "runtime/python/objects.h"

enum { GC_LIST_LIMIT = 4 }; // Three generations, and that of gc.freeze().

struct instance_search {
    u64 type;
    u64 heads[GC_LIST_LIMIT];        // All 0 until they are found.
    struct map tails[GC_LIST_LIMIT]; // Hashes of the links that were last seen near each tail.
    struct map known;                // The addresses that are in `instances`.
    u64_vector instances;            // Those of subclasses too. Some may have been freed since.
    struct map subtypes;             // A type's address -> bool. Only for one look.
};

// `regions` are where the heads of the lists may be. False if they are in neither.
bool instance_search_begin(struct instance_search *search, const struct python_heap *heap, u64 type,
                           const u64 regions[2]);

// Adds the instances that are new. `present` is the same heap, without a cache. Returns how many
// objects that took.
u64 instance_search_update(struct instance_search *search, const struct python_heap *cached,
                           const struct python_heap *present);

// Whether the one at that index is still there. If not, the next update removes it.
bool instance_search_check(struct instance_search *search, const struct python_heap *heap,
                           size_t index);

void instance_search_free(struct instance_search *search);

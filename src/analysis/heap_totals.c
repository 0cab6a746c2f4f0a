#include "analysis/heap_totals.h"

#include "base/scope.h"

// `objects` is followed by the value for their bytes.
static void add_blocks(struct labelled_totals *totals, struct map *indexes,
                       const struct profile *profile, enum heap_value objects)
{
    scoped(profile_reader_free) struct profile_reader in = profile_read_labelled(profile);
    for (struct sample sample; profile_reader_next(&in, &sample);) {
        struct labelled_total *total = labelled_totals_find(totals, indexes, &in, &sample);
        // The agent counts samples as sent or dropped, so each must be in one interval alone.
        total->total.samples += objects == ALLOC_OBJECTS;
        total->heap[objects + 1] += sample.weight;
        heap_block_weigh(&sample, HEAP_ALLOCATIONS);
        total->heap[objects] += sample.weight;
    }
}

struct error *heap_totals_build(struct heap_totals *heap, const struct profile *like)
{
    *heap = (struct heap_totals){ .totals.has_heap = true };
    const sample_type_id *types = like->recording->heap_types;
    enum heap_measure held = profile_heap_measure(like) == HEAP_PEAK ? HEAP_PEAK : HEAP_LIVE;
    struct error *err = profile_open_type(&heap->allocated, like, types[HEAP_ALLOCATED]);
    if (!err)
        err = profile_open_type(&heap->held, like, types[held]);
    if (err)
        return err;
    scoped(map_free) struct map indexes = labelled_totals_index();
    add_blocks(&heap->totals, &indexes, &heap->allocated, ALLOC_OBJECTS);
    add_blocks(&heap->totals, &indexes, &heap->held, INUSE_OBJECTS);

    // The one that was opened last knows the root frames of both.
    heap->profile = heap->held;
    heap->profile.type = like->type;
    heap->profile.unit = like->unit;
    memset(&heap->profile.totals, 0, sizeof(heap->profile.totals));
    for (size_t i = 0; i < heap->totals.list.count; i++) {
        struct labelled_total *total = &heap->totals.list.items[i];
        total->total.weight = max_u64(total->heap[ALLOC_SPACE], total->heap[INUSE_SPACE]);
        vector_push(&heap->profile.totals, total->total);
    }
    return NULL;
}

void heap_totals_free(struct heap_totals *heap)
{
    labelled_totals_free(&heap->totals);
    vector_free(&heap->profile.totals);
    profile_close(&heap->allocated);
    profile_close(&heap->held);
}

const char *heap_value_name(enum heap_value value)
{
    static const char *const names[HEAP_VALUE_COUNT] = { "alloc_objects", "alloc_space",
                                                         "inuse_objects", "inuse_space" };
    return names[value];
}

const char *heap_value_unit(enum heap_value value)
{
    return value == ALLOC_SPACE || value == INUSE_SPACE ? "bytes" : "count";
}

enum heap_value heap_value_of(const struct profile *profile)
{
    enum heap_measure measure = profile_heap_measure(profile);
    return measure == HEAP_ALLOCATIONS     ? ALLOC_OBJECTS
           : heap_measure_is_held(measure) ? INUSE_SPACE
                                           : ALLOC_SPACE;
}

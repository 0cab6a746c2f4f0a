// The growable array. All zeros is an empty one. Growth moves the items.
//
//     vector(struct row) rows = { 0 };
//     vector_push(&rows, row);
//     vector_free(&rows);
#pragma once

#include <stdlib.h>

#include "base/types.h"

#define vector(type)     \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

typedef vector(u32) u32_vector;
typedef vector(u64) u64_vector;

// Makes room for `wanted` items in all.
#define vector_reserve(v, wanted) \
    ((v)->items = vector_grow_((v)->items, &(v)->capacity, (wanted), sizeof(*(v)->items)))

#define vector_push(v, ...)                            \
    ({                                                 \
        __typeof__(*(v)->items) item_ = (__VA_ARGS__); \
        vector_reserve((v), (v)->count + 1);           \
        (v)->items[(v)->count++] = item_;              \
    })

// Sets the count. New items are zero.
#define vector_resize(v, wanted) \
    ((v)->items =                \
         vector_resize_((v)->items, &(v)->count, &(v)->capacity, (wanted), sizeof(*(v)->items)))

#define vector_last(v) ((v)->items[(v)->count - 1])

#define vector_sort(v, compare) \
    ((v)->count > 1 ? qsort((v)->items, (v)->count, sizeof(*(v)->items), (compare)) : (void)0)

#define vector_free(v) (free((v)->items), (v)->items = NULL, (v)->count = (v)->capacity = 0)

__attribute__((returns_nonnull)) void *vector_move_(void *items, size_t *capacity, size_t wanted,
                                                    size_t item_size);
__attribute__((returns_nonnull)) void *vector_resize_(void *items, size_t *count, size_t *capacity,
                                                      size_t wanted, size_t item_size);

static inline void *vector_grow_(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    return items && wanted <= *capacity ? items : vector_move_(items, capacity, wanted, item_size);
}

// For scoped(): `any_vector` is the address of a vector of any type.
static inline void vector_release(void *any_vector)
{
    free(*(void **)any_vector);
}

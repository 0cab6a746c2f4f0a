#include "base/vector.h"

#include <string.h>

#include "base/alloc.h"

void *vector_move_(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    *capacity = max_u64(max_u64(wanted, 8), *capacity + *capacity / 2);
    return alloc_resize(items, *capacity, item_size);
}

void *vector_resize_(void *items, size_t *count, size_t *capacity, size_t wanted, size_t item_size)
{
    items = vector_grow_(items, capacity, wanted, item_size);
    if (wanted > *count)
        memset((u8 *)items + *count * item_size, 0, (wanted - *count) * item_size);
    *count = wanted;
    return items;
}

// Shows the target's objects as repr() would, by reading them. Built-in types, their subclasses,
// enums and numpy's scalars are shown by value.
#pragma once

#include "runtime/python/objects.h"

// Appends about `limit` bytes at most, with "..." for what is left out.
void python_value_show(const struct python_heap *heap, u64 object, size_t limit,
                       struct buffer *out);

// The type of that name, if the object's is that or is derived from it. Else 0.
u64 python_base_type(const struct python_heap *heap, u64 object, const char *type_name);

static inline bool python_value_is_a(const struct python_heap *heap, u64 object,
                                     const char *type_name)
{
    return python_base_type(heap, object, type_name);
}

// False unless it is an int that fits.
bool python_value_u64(const struct python_heap *heap, u64 object, u64 *out);

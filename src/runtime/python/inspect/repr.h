// Shows the target's objects as repr() would, by reading them. Only the exact built-in types are
// shown by value, since any other may have a repr of its own.
#pragma once

#include "runtime/python/objects.h"

// Appends about `limit` bytes at most, with "..." for what is left out.
void python_value_show(const struct python_heap *heap, u64 object, size_t limit,
                       struct buffer *out);

// Whether the object's type is the built-in one of that name, or is derived from it.
bool python_value_is_a(const struct python_heap *heap, u64 object, const char *type_name);

// False unless it is an int that fits.
bool python_value_u64(const struct python_heap *heap, u64 object, u64 *out);

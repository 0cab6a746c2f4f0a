// The hooks of these names, for the other hooks. The exported ones may be overridden in turn.
#pragma once

#include <stddef.h>

#pragma GCC visibility push(hidden)

void *heap_malloc(size_t size);
void *heap_memalign(size_t alignment, size_t size);
void heap_free(void *block);

#pragma GCC visibility pop

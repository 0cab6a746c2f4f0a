// The hooks of the malloc family, for the other hooks.
#pragma once

#include <stddef.h>

#pragma GCC visibility push(hidden)

// The exported ones may be overridden in turn.
void *heap_malloc(size_t size);
void *heap_memalign(size_t alignment, size_t size);

// For a program that does not override them.
void heap_redirect_malloc(void);

#pragma GCC visibility pop

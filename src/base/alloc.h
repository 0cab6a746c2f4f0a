// Allocation that cannot fail. Sizes that come from untrusted input are bounded before they get
// here, so running out of memory ends the program with a message and status 125.
#pragma once

#include "base/types.h"

#define allocator __attribute__((returns_nonnull, warn_unused_result))

allocator void *alloc_zeroed(size_t count, size_t size);
allocator void *alloc_resize(void *memory, size_t count, size_t size);
allocator void *alloc_copy(const void *memory, size_t size);

#define alloc_new(type) ((type *)alloc_zeroed(1, sizeof(type)))

// The addresses of the sampled blocks that are live. Each has a slot, from 1 on; 0 means none.
#pragma once

#include "heap/process.h"

#pragma GCC visibility push(hidden)

// Nearly always false for a block that is not in the set.
static inline bool heap_set_may_hold(const void *block)
{
    return __atomic_load_n(heap_filter_count(block), __ATOMIC_RELAXED);
}

uint32_t heap_set_add(const void *block);

// Takes the block out, so that its address can come again, but keeps the slot until one of the two
// calls below.
uint32_t heap_set_detach(const void *block);
void heap_set_reattach(uint32_t slot, const void *block);
void heap_set_release(uint32_t slot);

#pragma GCC visibility pop

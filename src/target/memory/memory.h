// The memory of a target, wherever it comes from: a live process, or the copies that came with a
// sample. Nothing in it can be trusted, and an address in it is only ever an integer.
#pragma once

#include "base/types.h"

// The unit in which caches read. No processor has smaller pages, so an aligned block is either all
// there or not at all.
enum { MEMORY_BLOCK_BYTES = 4096 };

struct memory {
    // Reads all of `size` bytes or fails.
    bool (*read)(struct memory *memory, u64 address, void *out, size_t size);
};

static inline bool memory_read(struct memory *memory, u64 address, void *out, size_t size)
{
    return memory->read(memory, address, out, size);
}

// A running process, which is not paused.
struct live_memory {
    struct memory memory;
    u32 tid; // Any thread of it that is alive.
};

struct live_memory live_memory_of(u32 tid);

// Reads from `first`, and what that lacks from `second`.
struct layered_memory {
    struct memory memory;
    struct memory *first, *second;
};

struct layered_memory layered_memory_of(struct memory *first, struct memory *second);

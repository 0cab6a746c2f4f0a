// The memory of a target, wherever it comes from: a live process, or the copies that came with a
// sample. Nothing in it can be trusted, and an address in it is only ever an integer.
#pragma once

#include "base/types.h"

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

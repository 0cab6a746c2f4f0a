// An image of a process: only those bytes of its memory that stackline reads.
//
//     any number of (u64 address, u64 size, the bytes), in order of address
//
// Addresses and sizes are multiples of 8.
#pragma once

#include "base/vector.h"
#include "target/memory/memory.h"

struct image_memory {
    struct memory memory;
    vector(struct image_run) runs;
    size_t reads;
};

// It points into `image`.
struct image_memory image_memory_of(struct bytes image);
void image_memory_free(struct image_memory *image);

// A live process, which remembers what has been read of it.
struct noting_memory {
    struct memory memory;
    struct live_memory live;
    u64_vector addresses; // Of each word read.
};

struct noting_memory noting_memory_of(u32 pid);

// Prints the image, and frees the memory.
void noting_memory_print(struct noting_memory *self);

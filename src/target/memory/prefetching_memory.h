// A snapshot of a live process's memory, read a block at a time. Two walks of a thread mostly need
// the same blocks, so those that the last ones needed are fetched in one system call.
#pragma once

#include "base/vector.h"
#include "target/memory/memory.h"

enum { PREFETCHING_MEMORY_LIMIT = 256 };

// What one thread's recent walks needed. All zeros is an empty one.
typedef vector(struct prefetch_hint) prefetch_hints;

struct prefetching_memory {
    struct memory memory;
    u32 tid;
    u32 count, last;
    struct cached_block {
        u64 address;
        u8 idle_walks; // Since one needed it.
    } blocks[PREFETCHING_MEMORY_LIMIT];
    u8 bytes[PREFETCHING_MEMORY_LIMIT][MEMORY_BLOCK_BYTES];
};

// Forgets the last snapshot, and fetches the blocks that are likely to be needed in this one.
void prefetching_memory_begin(struct prefetching_memory *cache, u32 tid,
                              const prefetch_hints *hints);

// Replaces `hints` with what has been needed since prefetching_memory_begin(), and shortly before.
void prefetching_memory_learn(const struct prefetching_memory *cache, prefetch_hints *hints);

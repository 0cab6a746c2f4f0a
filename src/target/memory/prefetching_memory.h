// A snapshot of a live process's memory. Two walks of a thread mostly need the same parts of the
// same blocks, so those that the last ones needed are fetched in one system call.
#pragma once

#include "base/vector.h"
#include "target/memory/memory.h"

enum { PREFETCHING_MEMORY_LIMIT = 256 };

// The part of a block that walks have needed.
struct prefetch_hint {
    u64 address;
    u16 start, end;
    u8 idle_walks; // Since one needed it.
};

// What one thread's recent walks needed. All zeros is an empty one.
typedef vector(struct prefetch_hint) prefetch_hints;

struct prefetching_memory {
    struct memory memory;
    u32 tid;
    u32 count;
    struct cached_block {
        struct prefetch_hint needed;
        u16 start, end; // What is held of it.
        u32 offset;     // Of that, in `bytes`.
    } blocks[PREFETCHING_MEMORY_LIMIT];
    u16 slots[2 * PREFETCHING_MEMORY_LIMIT]; // A hash table of the blocks' indices, plus 1.
    size_t used;
    // Room for a part of each block, and for the whole of it.
    u8 bytes[2 * PREFETCHING_MEMORY_LIMIT * MEMORY_BLOCK_BYTES];
};

// Forgets the last snapshot, and fetches what is likely to be needed in this one.
void prefetching_memory_begin(struct prefetching_memory *cache, u32 tid,
                              const prefetch_hints *hints);

// Replaces `hints` with what has been needed since prefetching_memory_begin(), and shortly before.
void prefetching_memory_learn(const struct prefetching_memory *cache, prefetch_hints *hints);

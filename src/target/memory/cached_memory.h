// Memory that reads each block of another only once, and keeps it.
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "target/memory/memory.h"

struct cached_memory {
    struct memory memory;
    struct memory *source; // Set it to NULL to leave only what has been read so far.
    struct map pages;      // Address -> offset in `bytes`.
    struct buffer bytes;
};

struct cached_memory cached_memory_of(struct memory *source);

// Reads a range ahead, in one piece. False unless all of it is there.
bool cached_memory_load(struct cached_memory *cache, u64 start, u64 end);

// The second replaces `out` with the addresses of the blocks that it holds, for the first.
void cached_memory_load_pages(struct cached_memory *cache, const u64_vector *blocks);
void cached_memory_list_pages(const struct cached_memory *cache, u64_vector *out);

// Makes it an empty cache of that source, which keeps the room that it has. It may be all zeros.
void cached_memory_restart(struct cached_memory *cache, struct memory *source);

// Leaves an empty cache of the same source.
void cached_memory_clear(struct cached_memory *cache);

// The sampled blocks that are live in one process, by what its library calls them: a slot, or a
// range of addresses. Whatever those are, each block is freed at most once.
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "recording/heap_rows.h"

struct heap_blocks {
    void (*on_change)(void *context, enum heap_op op, u64 block, u64 value);
    void *context;
    struct map by_slot;                 // -> block
    vector(struct mapped_piece) pieces; // In order of address. None overlap.
    struct map mapped_bytes;            // Block -> the size of all its pieces.
};

struct heap_blocks heap_blocks_new(void (*on_change)(void *, enum heap_op, u64, u64),
                                   void *context);
void heap_blocks_free(struct heap_blocks *blocks);

size_t heap_blocks_count(const struct heap_blocks *blocks);

// These two first free what was there. False if the block is impossible, or one too many.
bool heap_blocks_allocate(struct heap_blocks *blocks, u64 slot, u64 block);
bool heap_blocks_map(struct heap_blocks *blocks, u64 start, u64 size, u64 block);

void heap_blocks_release(struct heap_blocks *blocks, u64 slot);
void heap_blocks_unmap(struct heap_blocks *blocks, u64 start, u64 size);

// Frees the blocks whose slots have their bits set, among HEAP_SLOT_LIMIT.
void heap_blocks_release_marked(struct heap_blocks *blocks, const u64 *bits);

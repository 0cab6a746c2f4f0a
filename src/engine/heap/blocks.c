#include "engine/heap/blocks.h"

#include <string.h>

#include "base/scope.h"
#include "heap/layout.h"

enum { PIECE_LIMIT = 1 << 20 };

struct mapped_piece {
    u64 start, end;
    u64 block;
};

struct heap_blocks heap_blocks_new(void (*on_change)(void *, enum heap_op, u64, u64), void *context)
{
    return (struct heap_blocks){ on_change, context, map_of(u64, u64),
                                 .mapped_bytes = map_of(u64, u64) };
}

void heap_blocks_free(struct heap_blocks *blocks)
{
    map_free(&blocks->by_slot);
    vector_free(&blocks->pieces);
    map_free(&blocks->mapped_bytes);
}

size_t heap_blocks_count(const struct heap_blocks *blocks)
{
    return blocks->by_slot.count + blocks->mapped_bytes.count;
}

void heap_blocks_release(struct heap_blocks *blocks, u64 slot)
{
    const u64 *block = map_find(&blocks->by_slot, &slot);
    if (!block)
        return;
    blocks->on_change(blocks->context, HEAP_FREE, *block, 0);
    map_remove(&blocks->by_slot, &slot);
}

bool heap_blocks_allocate(struct heap_blocks *blocks, u64 slot, u64 block)
{
    if (slot >= HEAP_SLOT_LIMIT)
        return false;
    heap_blocks_release(blocks, slot);
    *(u64 *)map_insert(&blocks->by_slot, &slot, NULL) = block;
    return true;
}

void heap_blocks_release_marked(struct heap_blocks *blocks, const u64 *bits)
{
    scoped(vector_release) u64_vector slots = { 0 };
    for (struct map_entry entry = { 0 }; map_next(&blocks->by_slot, &entry);) {
        u64 slot = *(const u64 *)entry.key;
        if (__atomic_load_n(&bits[slot / 64], __ATOMIC_ACQUIRE) >> slot % 64 & 1)
            vector_push(&slots, slot);
    }
    for (size_t i = 0; i < slots.count; i++)
        heap_blocks_release(blocks, slots.items[i]);
}

static size_t first_ending_after(const struct heap_blocks *blocks, u64 address)
{
    size_t low = 0;
    for (size_t high = blocks->pieces.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (blocks->pieces.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Puts `count` pieces in the place of those from `first` up to `end`.
static void splice_pieces(struct heap_blocks *blocks, size_t first, size_t end,
                          const struct mapped_piece *pieces, size_t count)
{
    size_t tail = blocks->pieces.count - end;
    struct mapped_piece *items = vector_reserve(&blocks->pieces, first + count + tail);
    memmove(items + first + count, items + end, tail * sizeof(*items));
    memcpy(items + first, pieces, count * sizeof(*items));
    blocks->pieces.count = first + count + tail;
}

static void shrink(struct heap_blocks *blocks, u64 block, u64 gone_bytes)
{
    u64 *left_bytes = map_insert(&blocks->mapped_bytes, &block, NULL);
    *left_bytes -= gone_bytes;
    blocks->on_change(blocks->context, *left_bytes ? HEAP_SHRINK : HEAP_FREE, block, *left_bytes);
    if (!*left_bytes)
        map_remove(&blocks->mapped_bytes, &block);
}

void heap_blocks_unmap(struct heap_blocks *blocks, u64 start, u64 size)
{
    u64 end = start + size;
    if (end <= start)
        return;
    struct mapped_piece kept[2];
    size_t first = first_ending_after(blocks, start), at = first, kept_count = 0;
    for (; at < blocks->pieces.count && blocks->pieces.items[at].start < end; at++) {
        struct mapped_piece piece = blocks->pieces.items[at];
        if (piece.start < start)
            kept[kept_count++] = (struct mapped_piece){ piece.start, start, piece.block };
        if (piece.end > end && blocks->pieces.count < 2 * PIECE_LIMIT)
            kept[kept_count++] = (struct mapped_piece){ end, piece.end, piece.block };
        else
            end = max_u64(end, piece.end);
        shrink(blocks, piece.block, min_u64(piece.end, end) - max_u64(piece.start, start));
    }
    if (at > first)
        splice_pieces(blocks, first, at, kept, kept_count);
}

bool heap_blocks_map(struct heap_blocks *blocks, u64 start, u64 size, u64 block)
{
    heap_blocks_unmap(blocks, start, size);
    if (start + size <= start || blocks->pieces.count >= PIECE_LIMIT)
        return false;
    size_t at = first_ending_after(blocks, start);
    splice_pieces(blocks, at, at, &(struct mapped_piece){ start, start + size, block }, 1);
    *(u64 *)map_insert(&blocks->mapped_bytes, &block, NULL) = size;
    return true;
}

#include "target/memory/prefetching_memory.h"

#include <string.h>
#include <sys/uio.h>

#include "walk/managed.h"

// To fetch a block in vain costs a fifth as much as to miss it.
enum { IDLE_WALK_LIMIT = 4 };

// A structure's other fields are likely to be needed some time.
enum { PART_BYTES = 256 };

static u16 *slot_of(struct prefetching_memory *cache, u64 address)
{
    for (size_t at = hash_word(0, address);; at++) {
        u16 *slot = &cache->slots[at % array_count(cache->slots)];
        if (!*slot || cache->blocks[*slot - 1].needed.address == address)
            return slot;
    }
}

static struct cached_block *add_block(struct prefetching_memory *cache, struct prefetch_hint hint)
{
    struct cached_block *block = &cache->blocks[cache->count++];
    *block = (struct cached_block){ .needed = hint };
    *slot_of(cache, hint.address) = (u16)cache->count;
    return block;
}

static void hold_part(struct prefetching_memory *cache, struct cached_block *block, u16 start,
                      u16 end)
{
    *block = (struct cached_block){ block->needed, start, end, (u32)cache->used };
    cache->used += end - start;
}

// NULL if it cannot be read, or there is no room for it.
static const u8 *find_part(struct prefetching_memory *cache, u64 address, size_t start, size_t end)
{
    u16 index = *slot_of(cache, address);
    struct cached_block *block = &cache->blocks[index ? index - 1U : cache->count];
    if (!index || start < block->start || end > block->end) {
        struct live_memory live = live_memory_of(cache->tid);
        if ((!index && cache->count == PREFETCHING_MEMORY_LIMIT) ||
            !memory_read(&live.memory, address, cache->bytes + cache->used, MEMORY_BLOCK_BYTES))
            return NULL;
        if (!index)
            add_block(cache, (struct prefetch_hint){ address, MEMORY_BLOCK_BYTES, 0, 0 });
        hold_part(cache, block, 0, MEMORY_BLOCK_BYTES);
    }
    block->needed.start = (u16)min_u64(block->needed.start, start & -(size_t)PART_BYTES);
    block->needed.end =
        (u16)max_u64(block->needed.end, (end + PART_BYTES - 1) & -(size_t)PART_BYTES);
    block->needed.idle_walks = 0;
    return cache->bytes + block->offset + (start - block->start);
}

static bool cached_read(struct memory *memory, u64 address, void *out, size_t size)
{
    struct prefetching_memory *cache = (struct prefetching_memory *)memory;
    for (size_t done = 0; done < size;) {
        size_t offset = (address + done) % MEMORY_BLOCK_BYTES;
        size_t length = min_u64(size - done, MEMORY_BLOCK_BYTES - offset);
        const u8 *part = find_part(cache, address + done - offset, offset, offset + length);
        if (!part) {
            struct live_memory live = live_memory_of(cache->tid);
            return cache->count == PREFETCHING_MEMORY_LIMIT &&
                   memory_read(&live.memory, address, out, size);
        }
        memcpy((u8 *)out + done, part, length);
        done += length;
    }
    return true;
}

// The read ends at the first block that is no longer mapped. Those after it are fetched on demand.
void prefetching_memory_begin(struct prefetching_memory *cache, u32 tid,
                              const prefetch_hints *hints)
{
    cache->memory.read = cached_read;
    cache->tid = tid;
    cache->count = 0;
    cache->used = 0;
    memset(cache->slots, 0, sizeof(cache->slots));
    struct iovec remote[PREFETCHING_MEMORY_LIMIT];
    struct iovec local = { cache->bytes, 0 };
    for (size_t i = 0; i < hints->count; i++) {
        const struct prefetch_hint *hint = &hints->items[i];
        remote[i] =
            (struct iovec){ (void *)(hint->address + hint->start), hint->end - hint->start };
        local.iov_len += remote[i].iov_len;
    }
    ssize_t size =
        hints->count ? process_vm_readv((pid_t)tid, &local, 1, remote, hints->count, 0) : 0;
    for (size_t i = 0; i < hints->count && (ssize_t)(cache->used + remote[i].iov_len) <= size;
         i++) {
        struct prefetch_hint hint = hints->items[i];
        hint.idle_walks++;
        hold_part(cache, add_block(cache, hint), hint.start, hint.end);
    }
}

void prefetching_memory_learn(const struct prefetching_memory *cache, prefetch_hints *hints)
{
    hints->count = 0;
    for (u32 i = 0; i < cache->count; i++) {
        if (cache->blocks[i].needed.idle_walks < IDLE_WALK_LIMIT)
            vector_push(hints, cache->blocks[i].needed);
    }
}

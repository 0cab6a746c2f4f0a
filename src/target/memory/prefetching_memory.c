#include "target/memory/prefetching_memory.h"

#include <string.h>
#include <sys/uio.h>

// To fetch a block in vain costs a third as much as to miss it.
enum { IDLE_WALK_LIMIT = 2 };

struct prefetch_hint {
    struct cached_block block;
};

static const u8 *find_block(struct prefetching_memory *cache, u64 address)
{
    u32 index = cache->last;
    if (index >= cache->count || cache->blocks[index].address != address) {
        for (index = 0; index < cache->count && cache->blocks[index].address != address;)
            index++;
    }
    if (index == cache->count) {
        struct live_memory live = live_memory_of(cache->tid);
        if (index == PREFETCHING_MEMORY_LIMIT ||
            !memory_read(&live.memory, address, cache->bytes[index], MEMORY_BLOCK_BYTES))
            return NULL;
        cache->count++;
    }
    cache->blocks[index] = (struct cached_block){ address, 0 };
    cache->last = index;
    return cache->bytes[index];
}

static bool cached_read(struct memory *memory, u64 address, void *out, size_t size)
{
    struct prefetching_memory *cache = (struct prefetching_memory *)memory;
    for (size_t done = 0; done < size;) {
        size_t offset = (address + done) % MEMORY_BLOCK_BYTES;
        const u8 *block = find_block(cache, address + done - offset);
        if (!block) {
            struct live_memory live = live_memory_of(cache->tid);
            return cache->count == PREFETCHING_MEMORY_LIMIT &&
                   memory_read(&live.memory, address, out, size);
        }
        size_t part = min_u64(size - done, MEMORY_BLOCK_BYTES - offset);
        memcpy((u8 *)out + done, block + offset, part);
        done += part;
    }
    return true;
}

// The read ends at the first block that is no longer mapped. Those after it are fetched on demand.
void prefetching_memory_begin(struct prefetching_memory *cache, u32 tid,
                              const prefetch_hints *hints)
{
    cache->memory.read = cached_read;
    cache->tid = tid;
    struct iovec remote[PREFETCHING_MEMORY_LIMIT];
    size_t ranges = 0;
    for (size_t i = 0; i < hints->count; i++) {
        struct cached_block block = hints->items[i].block;
        cache->blocks[i] = (struct cached_block){ block.address, block.idle_walks + 1 };
        if (i && cache->blocks[i - 1].address + MEMORY_BLOCK_BYTES == block.address)
            remote[ranges - 1].iov_len += MEMORY_BLOCK_BYTES;
        else
            remote[ranges++] = (struct iovec){ (void *)block.address, MEMORY_BLOCK_BYTES };
    }
    struct iovec local = { cache->bytes, hints->count * MEMORY_BLOCK_BYTES };
    ssize_t size = ranges ? process_vm_readv((pid_t)tid, &local, 1, remote, ranges, 0) : 0;
    cache->count = size > 0 ? (u32)(size / MEMORY_BLOCK_BYTES) : 0;
}

void prefetching_memory_learn(const struct prefetching_memory *cache, prefetch_hints *hints)
{
    hints->count = 0;
    for (u32 i = 0; i < cache->count; i++) {
        if (cache->blocks[i].idle_walks < IDLE_WALK_LIMIT)
            vector_push(hints, (struct prefetch_hint){ cache->blocks[i] });
    }
}

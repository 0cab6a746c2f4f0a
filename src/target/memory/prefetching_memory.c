#include "target/memory/prefetching_memory.h"

#include <string.h>
#include <sys/uio.h>

// To fetch a page in vain costs a third as much as to miss it.
enum { IDLE_WALK_LIMIT = 2 };

struct page_habit {
    struct cached_page page;
};

static const u8 *find_page(struct prefetching_memory *cache, u64 address)
{
    u32 index = cache->last;
    if (index >= cache->count || cache->pages[index].address != address) {
        for (index = 0; index < cache->count && cache->pages[index].address != address;)
            index++;
    }
    if (index == cache->count) {
        struct live_memory live = live_memory_of(cache->tid);
        if (index == PREFETCHING_MEMORY_LIMIT ||
            !memory_read(&live.memory, address, cache->bytes[index], CACHED_PAGE_BYTES))
            return NULL;
        cache->count++;
    }
    cache->pages[index] = (struct cached_page){ address, 0 };
    cache->last = index;
    return cache->bytes[index];
}

static bool cached_read(struct memory *memory, u64 address, void *out, size_t size)
{
    struct prefetching_memory *cache = (struct prefetching_memory *)memory;
    for (size_t done = 0; done < size;) {
        size_t offset = (address + done) % CACHED_PAGE_BYTES;
        const u8 *page = find_page(cache, address + done - offset);
        if (!page) {
            struct live_memory live = live_memory_of(cache->tid);
            return cache->count == PREFETCHING_MEMORY_LIMIT &&
                   memory_read(&live.memory, address, out, size);
        }
        size_t part = min_u64(size - done, CACHED_PAGE_BYTES - offset);
        memcpy((u8 *)out + done, page + offset, part);
        done += part;
    }
    return true;
}

// The read ends at the first page that is no longer mapped. Those after it are fetched on demand.
void prefetching_memory_begin(struct prefetching_memory *cache, u32 tid,
                              const prefetch_hints *hints)
{
    cache->memory.read = cached_read;
    cache->tid = tid;
    struct iovec remote[PREFETCHING_MEMORY_LIMIT];
    size_t ranges = 0;
    for (size_t i = 0; i < hints->count; i++) {
        struct cached_page page = hints->items[i].page;
        cache->pages[i] = (struct cached_page){ page.address, page.idle_walks + 1 };
        if (i && cache->pages[i - 1].address + CACHED_PAGE_BYTES == page.address)
            remote[ranges - 1].iov_len += CACHED_PAGE_BYTES;
        else
            remote[ranges++] = (struct iovec){ (void *)page.address, CACHED_PAGE_BYTES };
    }
    struct iovec local = { cache->bytes, hints->count * CACHED_PAGE_BYTES };
    ssize_t size = ranges ? process_vm_readv((pid_t)tid, &local, 1, remote, ranges, 0) : 0;
    cache->count = size > 0 ? (u32)(size / CACHED_PAGE_BYTES) : 0;
}

void prefetching_memory_learn(const struct prefetching_memory *cache, prefetch_hints *hints)
{
    hints->count = 0;
    for (u32 i = 0; i < cache->count; i++) {
        if (cache->pages[i].idle_walks < IDLE_WALK_LIMIT)
            vector_push(hints, (struct page_habit){ cache->pages[i] });
    }
}

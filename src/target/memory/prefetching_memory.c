#include "target/memory/prefetching_memory.h"

#include <string.h>
#include <sys/uio.h>

// To fetch a page in vain costs a third as much as to miss it.
enum { IDLE_WALK_LIMIT = 2 };

struct page_habit {
    struct cached_page page;
};

static const u8 *find_page(struct page_cache *cache, u64 address)
{
    u32 index = cache->last;
    if (index >= cache->count || cache->pages[index].address != address) {
        for (index = 0; index < cache->count && cache->pages[index].address != address;)
            index++;
    }
    if (index == cache->count) {
        struct live_memory live = live_memory_of(cache->tid);
        if (index == PAGE_CACHE_LIMIT ||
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
    struct page_cache *cache = (struct page_cache *)memory;
    for (size_t done = 0; done < size;) {
        size_t offset = (address + done) % CACHED_PAGE_BYTES;
        const u8 *page = find_page(cache, address + done - offset);
        if (!page) {
            struct live_memory live = live_memory_of(cache->tid);
            return cache->count == PAGE_CACHE_LIMIT &&
                   memory_read(&live.memory, address, out, size);
        }
        size_t part = min_u64(size - done, CACHED_PAGE_BYTES - offset);
        memcpy((u8 *)out + done, page + offset, part);
        done += part;
    }
    return true;
}

// The read ends at the first page that is no longer mapped. Those after it are fetched on demand.
void page_cache_begin(struct page_cache *cache, u32 tid, const page_habits *habits)
{
    cache->memory.read = cached_read;
    cache->tid = tid;
    struct iovec remote[PAGE_CACHE_LIMIT];
    size_t ranges = 0;
    for (size_t i = 0; i < habits->count; i++) {
        struct cached_page page = habits->items[i].page;
        cache->pages[i] = (struct cached_page){ page.address, page.idle_walks + 1 };
        if (i && cache->pages[i - 1].address + CACHED_PAGE_BYTES == page.address)
            remote[ranges - 1].iov_len += CACHED_PAGE_BYTES;
        else
            remote[ranges++] = (struct iovec){ (void *)page.address, CACHED_PAGE_BYTES };
    }
    struct iovec local = { cache->bytes, habits->count * CACHED_PAGE_BYTES };
    ssize_t size = ranges ? process_vm_readv((pid_t)tid, &local, 1, remote, ranges, 0) : 0;
    cache->count = size > 0 ? (u32)(size / CACHED_PAGE_BYTES) : 0;
}

void page_cache_learn(const struct page_cache *cache, page_habits *habits)
{
    habits->count = 0;
    for (u32 i = 0; i < cache->count; i++) {
        if (cache->pages[i].idle_walks < IDLE_WALK_LIMIT)
            vector_push(habits, (struct page_habit){ cache->pages[i] });
    }
}

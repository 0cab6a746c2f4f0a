#include "target/memory/cached_memory.h"

#include <string.h>

enum { CACHE_LIMIT = 64 << 20 };

bool cached_memory_load(struct cached_memory *cache, u64 start, u64 end)
{
    start &= -(u64)MEMORY_BLOCK_BYTES;
    u64 size = (end - start + MEMORY_BLOCK_BYTES - 1) & -(u64)MEMORY_BLOCK_BYTES;
    struct buffer *bytes = &cache->bytes;
    if (!cache->source || size > CACHE_LIMIT - bytes->count)
        return false;
    vector_reserve(bytes, bytes->count + size);
    if (!memory_read(cache->source, start, bytes->items + bytes->count, size))
        return false;
    for (u64 block = start; block != start + size;
         block += MEMORY_BLOCK_BYTES, bytes->count += MEMORY_BLOCK_BYTES)
        *(size_t *)map_insert(&cache->pages, &block, NULL) = bytes->count;
    return true;
}

void cached_memory_load_pages(struct cached_memory *cache, const u64_vector *blocks)
{
    for (size_t i = 0; i < blocks->count; i++) {
        if (!map_find(&cache->pages, &blocks->items[i]))
            cached_memory_load(cache, blocks->items[i], blocks->items[i] + MEMORY_BLOCK_BYTES);
    }
}

void cached_memory_list_pages(const struct cached_memory *cache, u64_vector *out)
{
    out->count = 0;
    for (struct map_entry entry = { 0 }; map_next(&cache->pages, &entry);)
        vector_push(out, *(const u64 *)entry.key);
}

static bool read_in_block(struct cached_memory *cache, u64 address, void *out, size_t size)
{
    u64 block = address & -(u64)MEMORY_BLOCK_BYTES;
    const size_t *offset = map_find(&cache->pages, &block);
    if (!offset && cached_memory_load(cache, block, block + MEMORY_BLOCK_BYTES))
        offset = map_find(&cache->pages, &block);
    // The cache may be full, or the source may have only a part of the block.
    if (!offset)
        return cache->source && memory_read(cache->source, address, out, size);
    memcpy(out, cache->bytes.items + *offset + (address - block), size);
    return true;
}

static bool cached_read(struct memory *memory, u64 address, void *out, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        part = min_u64(size - done, MEMORY_BLOCK_BYTES - (address + done) % MEMORY_BLOCK_BYTES);
        if (!read_in_block((struct cached_memory *)memory, address + done, (u8 *)out + done, part))
            return false;
    }
    return true;
}

struct cached_memory cached_memory_of(struct memory *source)
{
    return (struct cached_memory){
        .memory.read = cached_read,
        .source = source,
        .pages = map_of(u64, size_t),
    };
}

void cached_memory_restart(struct cached_memory *cache, struct memory *source)
{
    struct buffer room = { .items = cache->bytes.items, .capacity = cache->bytes.capacity };
    map_free(&cache->pages);
    *cache = cached_memory_of(source);
    cache->bytes = room;
}

void cached_memory_clear(struct cached_memory *cache)
{
    map_free(&cache->pages);
    buffer_free(&cache->bytes);
}

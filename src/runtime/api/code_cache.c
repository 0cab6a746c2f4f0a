#include "runtime/api/code_cache.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/scope.h"
#include "runtime/api/runtime.h"

enum { FEW_BYTES = 64 << 10, MAX_BYTES = 16 << 20 };

struct code_key {
    u64 id, cookie;
};

struct code_slot {
    void *code;
    u32 size;
    bool is_used; // Since the last sweep.
};

static void keep(struct code_cache *cache, const struct code_key *key, void *code, u32 size)
{
    if (!cache->codes.key_size)
        cache->codes = map_of(struct code_key, struct code_slot);
    cache->bytes += size;
    *(struct code_slot *)map_insert(&cache->codes, key, NULL) =
        (struct code_slot){ code, size, false };
}

static void sweep(struct code_cache *cache, size_t kept_bytes)
{
    scoped(map_free) struct map old = cache->codes;
    *cache = (struct code_cache){ 0 };
    for (struct map_entry e = { 0 }; map_next(&old, &e);) {
        struct code_slot *slot = e.value;
        if (slot->is_used && cache->bytes < kept_bytes)
            keep(cache, e.key, slot->code, slot->size);
        else
            free(slot->code);
    }
}

const void *code_cache_find(struct code_cache *cache, const struct managed_frame *frame)
{
    struct code_slot *slot =
        map_find(&cache->codes, &(struct code_key){ frame->id, frame->cookie });
    if (!slot)
        return NULL;
    slot->is_used = true;
    return slot->code;
}

void code_cache_add(struct code_cache *cache, const struct managed_frame *frame, void *code,
                    size_t size)
{
    if (cache->bytes > MAX_BYTES)
        sweep(cache, MAX_BYTES / 2);
    keep(cache, &(struct code_key){ frame->id, frame->cookie }, code, (u32)size);
}

const struct managed_symbol *code_cache_add_symbol(struct code_cache *cache,
                                                   const struct managed_frame *frame,
                                                   const struct managed_symbol *symbol)
{
    size_t name_size = strlen(symbol->name) + 1, file_size = strlen(symbol->file) + 1;
    size_t size = sizeof(*symbol) + name_size + file_size;
    struct managed_symbol *copy = alloc_zeroed(size, 1);
    char *texts = (char *)(copy + 1);
    *copy = *symbol;
    copy->name = memcpy(texts, symbol->name, name_size);
    copy->file = memcpy(texts + name_size, symbol->file, file_size);
    copy->short_file = copy->file + (symbol->short_file - symbol->file);
    code_cache_add(cache, frame, copy, size);
    return copy;
}

bool code_cache_forget_unused(struct code_cache *cache)
{
    if (cache->bytes < FEW_BYTES)
        return false;
    sweep(cache, MAX_BYTES / 2);
    return true;
}

void code_cache_free(struct code_cache *cache)
{
    sweep(cache, 0);
}

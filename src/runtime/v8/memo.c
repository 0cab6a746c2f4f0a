#include "runtime/v8/memo.h"

struct memo_key {
    u64 address, cookie;
};

static void *item_at(const struct map *map, const void *key)
{
    void **item = map->count ? map_find(map, key) : NULL;
    return item ? *item : NULL;
}

void *v8_memo_find(const struct memo *memo, u64 address, u64 cookie)
{
    return item_at(&memo->by_key, &(struct memo_key){ address, cookie });
}

void *memo_find_moved(const struct memo *memo, u64 cookie)
{
    return item_at(&memo->by_cookie, &cookie);
}

void v8_memo_add(struct memo *memo, u64 address, u64 cookie, struct memo_item *item)
{
    if (!memo->by_key.key_size)
        *memo = (struct memo){ map_of(struct memo_key, void *), map_of(u64, void *) };
    *(void **)map_insert(&memo->by_key, &(struct memo_key){ address, cookie }, NULL) = item;
    bool is_first;
    struct memo_item **known = map_insert(&memo->by_cookie, &cookie, &is_first);
    *known = is_first || (*known && (*known)->digest == item->digest) ? item : NULL;
}

void memo_free(struct memo *memo, void (*free_item)(void *item))
{
    for (struct map_entry e = { 0 }; map_next(&memo->by_key, &e);)
        free_item(*(void **)e.value);
    map_free(&memo->by_key);
    map_free(&memo->by_cookie);
}

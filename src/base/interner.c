#include "base/interner.h"

#include <string.h>

u32 interner_add(struct interner *interner, const void *text, size_t size)
{
    if (!size)
        return 0;
    if (!interner->ids.key_size)
        interner->ids = map_of(u64, u32);

    // A hash is no identity: texts that collide take the following keys.
    for (u64 key = hash_bytes(text, size);; key++) {
        u32 *id = map_insert(&interner->ids, &key, NULL);
        if (!*id) {
            const u8 *copy = (const u8 *)arena_text(&interner->arena, text, size);
            vector_push(&interner->texts, (struct bytes){ copy, size });
            *id = (u32)interner->texts.count;
            return *id;
        }
        struct bytes known = interner_bytes(interner, *id);
        if (known.size == size && memcmp(known.data, text, size) == 0)
            return *id;
    }
}

u32 interner_add_text(struct interner *interner, const char *text)
{
    return text ? interner_add(interner, text, strlen(text)) : 0;
}

struct bytes interner_bytes(const struct interner *interner, u32 id)
{
    return id ? interner->texts.items[id - 1] : (struct bytes){ (const u8 *)"", 0 };
}

const char *interner_text(const struct interner *interner, u32 id)
{
    return (const char *)interner_bytes(interner, id).data;
}

u32 interner_count(const struct interner *interner)
{
    return (u32)interner->texts.count + 1;
}

void interner_free(struct interner *interner)
{
    arena_free(&interner->arena);
    map_free(&interner->ids);
    vector_free(&interner->texts);
}

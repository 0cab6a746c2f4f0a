// Open addressing with linear probing. A slot is the key's hash (0 when free), the key, the value.
#include "base/map.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/alloc.h"

enum { HASH_SIZE = sizeof(u32) };

u64 hash_bytes(const void *data, size_t size)
{
    return XXH3_64bits(data, size);
}

static u32 key_hash(const struct map *map, const void *key)
{
    u64 hash = map->key_size == 8    ? XXH3_64bits(key, 8)
               : map->key_size == 24 ? XXH3_64bits(key, 24)
                                     : hash_bytes(key, map->key_size);
    return (u32)hash | 1U << 31;
}

// Aligns keys and values to 8 bytes only where their size says that they may need it.
static size_t align_for(size_t offset, size_t size)
{
    size_t mask = size % 8 == 0 ? 7 : 3;
    return (offset + mask) & ~mask;
}

static void lay_out(struct map *map)
{
    size_t key_offset = align_for(HASH_SIZE, map->key_size);
    size_t value_offset = align_for(key_offset + map->key_size, map->value_size);
    size_t end = align_for(value_offset + map->value_size, map->key_size);
    map->key_offset = (u16)key_offset;
    map->value_offset = (u16)value_offset;
    map->slot_size = (u32)align_for(end, map->value_size);
}

static u8 *slot_at(const struct map *map, size_t index)
{
    return map->slots + index * map->slot_size;
}

// The usual sizes are compared without a call.
static bool same_key(const struct map *map, const void *a, const void *b)
{
    switch (map->key_size) {
    case 4:
        return memcmp(a, b, 4) == 0;
    case 8:
        return memcmp(a, b, 8) == 0;
    case 16:
        return memcmp(a, b, 16) == 0;
    case 24:
        return memcmp(a, b, 24) == 0;
    default:
        return memcmp(a, b, map->key_size) == 0;
    }
}

static u32 slot_hash(const u8 *slot)
{
    return *(const u32 *)slot;
}

// The index of the key's slot, or of the free slot where it belongs.
static size_t probe(const struct map *map, const void *key, u32 hash)
{
    size_t mask = map->capacity - 1;
    for (size_t index = hash & mask;; index = (index + 1) & mask) {
        const u8 *slot = slot_at(map, index);
        if (!slot_hash(slot) ||
            (slot_hash(slot) == hash && same_key(map, slot + map->key_offset, key)))
            return index;
    }
}

static void grow(struct map *map)
{
    lay_out(map);
    struct map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->slots = alloc_zeroed(map->capacity, map->slot_size);
    for (size_t i = 0; i < old.capacity; i++) {
        const u8 *slot = slot_at(&old, i);
        if (slot_hash(slot))
            memcpy(slot_at(map, probe(map, slot + map->key_offset, slot_hash(slot))), slot,
                   map->slot_size);
    }
    free(old.slots);
}

void *map_find(const struct map *map, const void *key)
{
    if (!map->count)
        return NULL;
    u8 *slot = slot_at(map, probe(map, key, key_hash(map, key)));
    return slot_hash(slot) ? slot + map->value_offset : NULL;
}

void *map_insert(struct map *map, const void *key, bool *added)
{
    if (map->count >= map->capacity / 4 * 3 && !map_find(map, key))
        grow(map);

    u32 hash = key_hash(map, key);
    u8 *slot = slot_at(map, probe(map, key, hash));
    if (added)
        *added = !slot_hash(slot);
    if (!slot_hash(slot)) {
        memcpy(slot, &hash, HASH_SIZE);
        memcpy(slot + map->key_offset, key, map->key_size);
        map->count++;
    }
    return slot + map->value_offset;
}

void map_remove(struct map *map, const void *key)
{
    if (!map->count)
        return;
    size_t hole = probe(map, key, key_hash(map, key));
    if (!slot_hash(slot_at(map, hole)))
        return;

    // Moves back each later entry of the run whose home is not beyond the hole.
    size_t mask = map->capacity - 1;
    for (size_t i = (hole + 1) & mask; slot_hash(slot_at(map, i)); i = (i + 1) & mask) {
        size_t home = slot_hash(slot_at(map, i)) & mask;
        if (((i - home) & mask) >= ((i - hole) & mask)) {
            memcpy(slot_at(map, hole), slot_at(map, i), map->slot_size);
            hole = i;
        }
    }
    memset(slot_at(map, hole), 0, map->slot_size);
    map->count--;
}

bool map_next(const struct map *map, struct map_entry *entry)
{
    while (entry->next_slot < map->capacity) {
        u8 *slot = slot_at(map, entry->next_slot++);
        if (slot_hash(slot)) {
            entry->key = slot + map->key_offset;
            entry->value = slot + map->value_offset;
            return true;
        }
    }
    return false;
}

void map_free(struct map *map)
{
    free(map->slots);
    map->slots = NULL;
    map->count = map->capacity = 0;
}

// Open addressing with linear probing. A slot is the key's hash (0 when free), the key, the value.
#include "base/map.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/memory.h"

enum { HASH_SIZE = sizeof(u32) };

u64 hash_bytes(const void *data, size_t size)
{
    return XXH3_64bits(data, size);
}

static u32 key_hash(const struct map *map, const void *key)
{
    return (u32)hash_bytes(key, map->key_size) | 1U << 31;
}

// Aligns keys and values to 8 bytes only where their size says that they may need it.
static size_t align_for(size_t offset, size_t size)
{
    size_t mask = size % 8 == 0 ? 7 : 3;
    return (offset + mask) & ~mask;
}

static size_t key_offset(const struct map *map)
{
    return align_for(HASH_SIZE, map->key_size);
}

static size_t value_offset(const struct map *map)
{
    return align_for(key_offset(map) + map->key_size, map->value_size);
}

static size_t slot_size(const struct map *map)
{
    return align_for(align_for(value_offset(map) + map->value_size, map->key_size),
                     map->value_size);
}

static u8 *slot_at(const struct map *map, size_t index)
{
    return map->slots + index * slot_size(map);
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
            (slot_hash(slot) == hash && memcmp(slot + key_offset(map), key, map->key_size) == 0))
            return index;
    }
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->slots = memory_zeroed(map->capacity, slot_size(map));
    for (size_t i = 0; i < old.capacity; i++) {
        const u8 *slot = slot_at(&old, i);
        if (slot_hash(slot))
            memcpy(slot_at(map, probe(map, slot + key_offset(map), slot_hash(slot))), slot,
                   slot_size(map));
    }
    free(old.slots);
}

void *map_find(const struct map *map, const void *key)
{
    if (!map->count)
        return NULL;
    u8 *slot = slot_at(map, probe(map, key, key_hash(map, key)));
    return slot_hash(slot) ? slot + value_offset(map) : NULL;
}

void *map_insert(struct map *map, const void *key, bool *added)
{
    if (map->count >= map->capacity / 4 * 3)
        grow(map);

    u32 hash = key_hash(map, key);
    u8 *slot = slot_at(map, probe(map, key, hash));
    if (added)
        *added = !slot_hash(slot);
    if (!slot_hash(slot)) {
        memcpy(slot, &hash, HASH_SIZE);
        memcpy(slot + key_offset(map), key, map->key_size);
        map->count++;
    }
    return slot + value_offset(map);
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
            memcpy(slot_at(map, hole), slot_at(map, i), slot_size(map));
            hole = i;
        }
    }
    memset(slot_at(map, hole), 0, slot_size(map));
    map->count--;
}

bool map_next(const struct map *map, struct map_entry *entry)
{
    while (entry->next_slot < map->capacity) {
        u8 *slot = slot_at(map, entry->next_slot++);
        if (slot_hash(slot)) {
            entry->key = slot + key_offset(map);
            entry->value = slot + value_offset(map);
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

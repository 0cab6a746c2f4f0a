// The hash map, from keys of a fixed size to values of a fixed size. Keys are compared as bytes, so
// a key struct must have no padding. Adding or removing a key moves the entries.
//
//     struct map ages = map_of(u32, u64);
//     *(u64 *)map_insert(&ages, &pid, NULL) += 1;
//     for (struct map_entry e = { 0 }; map_next(&ages, &e);) ...
#pragma once

#include "base/types.h"

struct map {
    u32 key_size;
    u32 value_size;
    u16 key_offset, value_offset; // In a slot. These three are set with the first slots.
    u32 slot_size;
    size_t count;
    size_t capacity;
    u8 *slots;
};

struct map_entry {
    const void *key;
    void *value;
    size_t next_slot;
};

#define map_of(key_type, value_type) \
    ((struct map){ .key_size = sizeof(key_type), .value_size = sizeof(value_type) })

u64 hash_bytes(const void *data, size_t size);

// The key's value, or NULL.
void *map_find(const struct map *map, const void *key);

// The key's value, which is all zeros if it had none. `added` may be NULL.
__attribute__((returns_nonnull)) void *map_insert(struct map *map, const void *key, bool *added);

void map_remove(struct map *map, const void *key);

// Visits each entry once, provided that the map does not change meanwhile.
bool map_next(const struct map *map, struct map_entry *entry);

// Leaves an empty map that can be used again.
void map_free(struct map *map);

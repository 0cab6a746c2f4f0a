// A hash table of things that are never removed. Look-ups take no lock.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct zone_index {
    size_t hash_offset; // Of the uint32_t in each item.
    bool (*matches)(const void *item, const void *key);
    struct zone_index_table *table;
    size_t count;
};

uint32_t zone_hash(uint32_t seed, const char *text, size_t size);

void *zone_index_find(const struct zone_index *index, uint32_t hash, const void *key);

// Both need the library's lock. An add must follow a reserve, which is false without memory.
bool zone_index_reserve(struct zone_index *index);
void zone_index_add(struct zone_index *index, void *item);

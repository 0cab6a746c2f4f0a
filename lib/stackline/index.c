#include "stackline/index.h"

#include <sys/mman.h>

#include "stackline/library.h"

enum { FIRST_CAPACITY = 512 };

struct zone_index_table {
    size_t mask;
    void **slots;
};

uint32_t zone_hash(uint32_t seed, const char *text, size_t size)
{
    const uint64_t odd = 0x9e3779b97f4a7c15;
    uint64_t hash = ((uint64_t)size << 32 | seed) * odd;
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word = 0;
        memcpy(&word, text + at, size - at < 8 ? size - at : 8);
        hash = (hash ^ hash >> 29 ^ word) * odd;
    }
    return (uint32_t)((hash ^ hash >> 32) * odd >> 32);
}

static uint32_t hash_of(const struct zone_index *index, const void *item)
{
    return *(const uint32_t *)((const char *)item + index->hash_offset);
}

void *zone_index_find(const struct zone_index *index, uint32_t hash, const void *key)
{
    // A table that has been outgrown reads as empty, so a miss counts only in the current one.
    for (const struct zone_index_table *table, *searched = NULL;
         (table = __atomic_load_n(&index->table, __ATOMIC_ACQUIRE)) != searched; searched = table) {
        void *item;
        for (size_t at = hash;
             (item = __atomic_load_n(&table->slots[at & table->mask], __ATOMIC_ACQUIRE)); at++) {
            if (hash_of(index, item) == hash && index->matches(item, key))
                return item;
        }
    }
    return NULL;
}

static void place(const struct zone_index *index, struct zone_index_table *table, void *item)
{
    size_t at = hash_of(index, item);
    while (table->slots[at & table->mask])
        at++;
    __atomic_store_n(&table->slots[at & table->mask], item, __ATOMIC_RELEASE);
}

bool zone_index_reserve(struct zone_index *index)
{
    struct zone_index_table *old = index->table;
    size_t old_capacity = old ? old->mask + 1 : 0;
    if (index->count < old_capacity / 2)
        return true;
    size_t capacity = old ? 2 * old_capacity : FIRST_CAPACITY;
    struct zone_index_table *table = zone_allocate(sizeof(*table));
    if (!table || !(table->slots = zone_map(capacity * sizeof(void *))))
        return false;
    table->mask = capacity - 1;
    for (size_t i = 0; i < old_capacity; i++) {
        if (old->slots[i])
            place(index, table, old->slots[i]);
    }
    __atomic_store_n(&index->table, table, __ATOMIC_RELEASE);
    if (old)
        madvise(old->slots, old_capacity * sizeof(void *), MADV_DONTNEED);
    return true;
}

void zone_index_add(struct zone_index *index, void *item)
{
    place(index, index->table, item);
    index->count++;
}

// A row of hash tables, each four times the size of the one before. An address has one bucket in
// each, and goes into the first with room. So nothing ever moves, and a removal leaves no mark.
#include "heap/live_set.h"

#include <sys/mman.h>

enum { BUCKET_SLOTS = 8, FIRST_BUCKET_BITS = 9, TABLE_COUNT = 6, DETACHED = 1 };

#define FIRST_SLOTS ((uint32_t)BUCKET_SLOTS << FIRST_BUCKET_BITS)
#define SLOTS_BEFORE(table) (FIRST_SLOTS * (((1U << 2 * (table)) - 1) / 3))
_Static_assert(SLOTS_BEFORE(TABLE_COUNT) < HEAP_SLOT_LIMIT, "each slot has a bit in the channel");

static uintptr_t *tables[TABLE_COUNT];

// The index of its first slot.
static uint32_t bucket_of(const void *block, uint32_t table)
{
    uint64_t hash = (uintptr_t)block * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 32) * (0xd6e8feb86659fd93 + table * 0x2545f4914f6cdd1e);
    return (uint32_t)(hash >> (64 - FIRST_BUCKET_BITS - 2 * table)) * BUCKET_SLOTS;
}

static uintptr_t *table_at(uint32_t table)
{
    uintptr_t *known = load(tables[table]);
    size_t size = ((size_t)FIRST_SLOTS << 2 * table) * sizeof(uintptr_t);
    uintptr_t *fresh = known ? NULL : heap_map_wiped(size);
    if (fresh && swap_if(tables[table], &known, fresh))
        return fresh;
    if (fresh)
        raw_call(munmap, fresh, size);
    return known;
}

// A count that has reached its limit stays there.
static void count(const void *block, int change)
{
    uint8_t *counter = heap_filter_count(block);
    for (uint8_t was = load(*counter); was != UINT8_MAX;) {
        if (swap_if(*counter, &was, (uint8_t)(was + change)))
            break;
    }
}

// Returns the slot, or 0 if none in the block's bucket held `old`.
static uint32_t replace(uintptr_t *entries, uint32_t table, const void *block, uintptr_t old,
                        uintptr_t new)
{
    uint32_t first = bucket_of(block, table);
    for (uint32_t i = first; i < first + BUCKET_SLOTS; i++) {
        uintptr_t was = load(entries[i]);
        if (was == old && swap_if(entries[i], &was, new))
            return SLOTS_BEFORE(table) + i + 1;
    }
    return 0;
}

uint32_t heap_set_add(const void *block)
{
    uint32_t slot = 0;
    uintptr_t *entries;
    for (uint32_t table = 0; !slot && table < TABLE_COUNT && (entries = table_at(table)); table++)
        slot = replace(entries, table, block, 0, (uintptr_t)block);
    if (slot)
        count(block, 1);
    return slot;
}

uint32_t heap_set_detach(const void *block)
{
    uint32_t slot = 0;
    uintptr_t *entries;
    for (uint32_t table = 0;
         block && !slot && table < TABLE_COUNT && (entries = load(tables[table])); table++)
        slot = replace(entries, table, block, (uintptr_t)block, DETACHED);
    if (slot)
        count(block, -1);
    return slot;
}

static uintptr_t *entry_of(uint32_t slot)
{
    uint32_t table = 0;
    while (slot > SLOTS_BEFORE(table + 1))
        table++;
    return &tables[table][slot - 1 - SLOTS_BEFORE(table)];
}

void heap_set_reattach(uint32_t slot, const void *block)
{
    store(*entry_of(slot), (uintptr_t)block);
    count(block, 1);
}

void heap_set_release(uint32_t slot)
{
    store(*entry_of(slot), 0);
}

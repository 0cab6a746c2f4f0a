#include "binary/elf/range_index.h"

#include "base/alloc.h"

enum { DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

bool range_index_add(range_index *index, u64 start, u64 size, u64 value)
{
    if (size > UINT32_MAX || start + size < start || index->count >= UINT32_MAX)
        return false;
    vector_push(index, (struct range){ .start = start, .value = value, .size = (u32)size });
    return true;
}

static void sort_by_digit(const range_index *from, struct range *to, unsigned shift)
{
    u32 next[DIGITS + 1] = { 0 };
    for (size_t i = 0; i < from->count; i++)
        next[(from->items[i].start >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        next[digit] += next[digit - 1];
    for (size_t i = 0; i < from->count; i++)
        to[next[(from->items[i].start >> shift) % DIGITS]++] = from->items[i];
}

static void radix_sort(range_index *index)
{
    u64 differing = 0;
    for (size_t i = 1; i < index->count; i++)
        differing |= index->items[i].start ^ index->items[0].start;
    if (!differing)
        return;
    struct range *spare = alloc_resize(NULL, index->count, sizeof(*spare));
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if (!((differing >> shift) % DIGITS))
            continue;
        struct range *sorted = spare;
        sort_by_digit(index, sorted, shift);
        spare = index->items;
        index->items = sorted;
    }
    index->capacity = index->count;
    free(spare);
}

void range_index_seal(range_index *index)
{
    radix_sort(index);
    for (size_t i = 0; i < index->count; i++) {
        u32 outer = (u32)i;
        while (outer && range_end(&index->items[outer - 1]) <= range_end(&index->items[i]))
            outer = index->items[outer - 1].outer;
        index->items[i].outer = outer;
    }
}

size_t range_index_rank(const range_index *index, u64 address)
{
    size_t low = 0;
    for (size_t high = index->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (index->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct range *range_index_find(const range_index *index, u64 address)
{
    size_t at = range_index_rank(index, address);
    while (at && !range_holds(&index->items[at - 1], address))
        at = index->items[at - 1].outer;
    return at ? &index->items[at - 1] : NULL;
}

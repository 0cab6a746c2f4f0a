// Ranges of code in a runtime's file.
#pragma once

#include "binary/elf/elf_file.h"

struct text_range {
    u64 start, end;
};

typedef vector(struct text_range) text_ranges;

static inline bool text_ranges_hold(const text_ranges *ranges, u64 address)
{
    for (size_t i = 0; i < ranges->count; i++)
        if (address >= ranges->items[i].start && address < ranges->items[i].end)
            return true;
    return false;
}

// All of the file's code, by its own addresses.
static inline struct text_range text_range_of(const struct elf_file *elf)
{
    struct text_range range = { UINT64_MAX, 0 };
    for (size_t i = 0; i < elf->segments.count; i++) {
        const struct elf_segment *segment = &elf->segments.items[i];
        if (segment->type == PT_LOAD && segment->flags & PF_X) {
            range.start = min_u64(range.start, segment->elf_addr);
            range.end = max_u64(range.end, segment->elf_addr + segment->memory_size);
        }
    }
    return range;
}

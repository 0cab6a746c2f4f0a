// Finds the range of code that holds an address. The runtime's map has five levels of 256 pointers,
// and then a list of fragments for each 128 KB.
#pragma once

#include "runtime/dotnet/walk/state.h"

enum {
    DOTNET_CHUNK_BITS = 17,
    DOTNET_TABLE_BITS = DOTNET_CHUNK_BITS + 8,
    DOTNET_FRAGMENT_LIMIT = 40,
};

walk_inline u64 dotnet_table_key(const struct dotnet_stepper *stepper, u64 address)
{
    return dotnet_key(stepper, false) + (address >> DOTNET_TABLE_BITS);
}

#define dotnet_table_for(stepper, address) \
    (&(stepper)->tables[((address) >> DOTNET_TABLE_BITS) % DOTNET_KNOWN_TABLES])

// Sets `word`. A pointer's lowest bit marks what may be collected.
walk_inline bool dotnet_read_entry(struct dotnet_stepper *stepper, struct walk_port *port,
                                   u64 table, u64 index)
{
    bool is_read = port_read(port, table + index % 256 * sizeof(u64), &stepper->word, sizeof(u64));
    stepper->word &= ~1ULL;
    return is_read;
}

// Sets `word` to the first fragment of the address's chunk, or to 0.
walk_inline bool dotnet_find_fragments(struct dotnet_stepper *stepper, struct walk_port *port,
                                       const struct dotnet_config *config, u64 address)
{
    struct dotnet_table *table = dotnet_table_for(stepper, address);
    if (table->key != dotnet_table_key(stepper, address)) {
        stepper->word = config->code_map;
        for (s32 shift = DOTNET_TABLE_BITS + 24; shift >= DOTNET_TABLE_BITS && stepper->word;
             shift -= 8) {
            if (!dotnet_read_entry(stepper, port, stepper->word, address >> shift))
                return false;
        }
        *table = (struct dotnet_table){ dotnet_table_key(stepper, address), stepper->word };
    }
    stepper->word = 0;
    return !table->address ||
           dotnet_read_entry(stepper, port, table->address, address >> DOTNET_CHUNK_BITS);
}

walk_inline bool dotnet_read_section(struct dotnet_stepper *stepper, struct walk_port *port,
                                     const struct dotnet_config *config, u64 address)
{
    const struct dotnet_section *section = &stepper->copy.section;
    struct dotnet_range *range = &stepper->range;
    if (!port_read(port, address, &stepper->copy, sizeof(*section)))
        return false;
    range->start = section->start;
    range->size = section->end - section->start;
    range->key = dotnet_key(stepper, !(section->flags & DOTNET_COLLECTIBLE));
    range->flags = section->flags;
    range->module = section->module;
    if (section->flags & DOTNET_STUB_RANGES)
        return true;
    if (section->flags & DOTNET_CODE_HEAP) {
        range->base = dotnet_read(stepper, port, section->heap + DOTNET_HEAP_MAP);
        range->table = dotnet_read(stepper, port, section->heap + DOTNET_HEAP_MAP + sizeof(u64));
        return range->table;
    }
    u64 image = dotnet_read(stepper, port, section->module + config->module_image);
    image = dotnet_read(stepper, port, image + DOTNET_IMAGE_COMPOSITE);
    range->table = dotnet_read(stepper, port, image + DOTNET_IMAGE_FUNCTIONS);
    range->base = (u32)dotnet_read(stepper, port, image + DOTNET_IMAGE_FUNCTIONS + sizeof(u64));
    return range->table;
}

// Sets `range`, or else `is_absent`.
walk_shared int dotnet_find_range(struct dotnet_stepper *stepper, struct walk_port *port,
                                  const struct dotnet_config *config, u64 address)
{
    if (!stepper || !port || !config)
        return 0;
    struct dotnet_range *known =
        &stepper->ranges[hash_word(0, address >> DOTNET_CHUNK_BITS) % DOTNET_KNOWN_RANGES];
    stepper->is_absent = false;
    if (address - known->start < known->size &&
        known->key == dotnet_key(stepper, !(known->flags & DOTNET_COLLECTIBLE))) {
        stepper->range = *known;
        return 1;
    }
    if (!dotnet_find_fragments(stepper, port, config, address))
        return 0;
    struct dotnet_fragment *fragment = &stepper->copy.fragment;
    *fragment = (struct dotnet_fragment){ .next = stepper->word };
    for (u32 i = 0; address - fragment->start >= fragment->end - fragment->start; i++) {
        stepper->is_absent = fragment->next <= 1;
        if (i == DOTNET_FRAGMENT_LIMIT || stepper->is_absent ||
            !port_read(port, fragment->next & ~1ULL, fragment, sizeof(*fragment)))
            return 0;
    }
    if (!dotnet_read_section(stepper, port, config, fragment->section))
        return 0;
    *known = stepper->range;
    return 1;
}

// Finds the method that holds an address in a range, and tells it from any that will take its
// place.
#pragma once

#include "runtime/dotnet/walk/ranges.h"

enum {
    DOTNET_UNIT_BYTES = 256,  // Of code, for each 32 bits of a heap's map.
    DOTNET_BUCKET_BYTES = 32, // For each of their eight digits.
    DOTNET_MAP_READS = 8,     // So 64 KB of code. A longer method is walked as any generated code.
    DOTNET_SEARCH_ROUNDS = 22,
};

// A digit of a heap's map is 0, or one more than the quarter of its bucket in which a method
// starts. From .NET 10, a unit that a method covers has the method's start instead, and ends in 9
// to 12. `digits` of the unit count, from its highest on. 0 if no method starts in them.
walk_inline u64 dotnet_start_in_unit(u64 base, u64 index, u32 unit, u32 digits)
{
    if (unit % 16 > 8)
        return base + (unit & ~15U) + (unit % 16 - 9) * 4ULL;
    for (u32 place = 8; place-- > 0; unit /= 16) {
        if (place < digits && unit % 16)
            return base + index * DOTNET_UNIT_BYTES + (u64)place * DOTNET_BUCKET_BYTES +
                   (unit % 16 - 1) * 4ULL;
    }
    return 0;
}

// Sets `word` to the last unit before that one which is not 0, and returns its index plus 1.
walk_shared u64 dotnet_find_unit(struct dotnet_stepper *stepper, struct walk_port *port, u64 index)
{
    enum { UNITS = DOTNET_COPY_BYTES / sizeof(u32) };

    if (!stepper || !port)
        return 0;
    for (u32 round = 0; round < DOTNET_MAP_READS && index; round++) {
        u64 first = index > UNITS ? index - UNITS : 0;
        if (!port_read(port, stepper->range.table + first * sizeof(u32), &stepper->copy,
                       DOTNET_COPY_BYTES))
            return 0;
        for (u32 i = UNITS; i-- > 0;) {
            stepper->word = stepper->copy.halves[i];
            if (stepper->word && first + i < index)
                return first + i + 1;
        }
        index = first;
    }
    return 0;
}

walk_inline u64 dotnet_find_start(struct dotnet_stepper *stepper, struct walk_port *port,
                                  u64 address)
{
    u64 base = stepper->range.base, index = (address - base) / DOTNET_UNIT_BYTES;
    u32 digits = (address - base) % DOTNET_UNIT_BYTES / DOTNET_BUCKET_BYTES + 1;
    u32 *unit = stepper->copy.halves;
    if (!port_read(port, stepper->range.table + index * sizeof(u32), unit, sizeof(*unit)))
        return 0;
    u64 start = dotnet_start_in_unit(base, index, *unit, digits);
    if (start > address)
        start = dotnet_start_in_unit(base, index, *unit, digits - 1);
    if (start)
        return start;
    u64 after = dotnet_find_unit(stepper, port, index);
    return after ? dotnet_start_in_unit(base, after - 1, (u32)stepper->word, 8) : 0;
}

// Sets `function` and its index. 0 if the table cannot be read, and -1 if none holds the offset.
walk_shared int dotnet_find_function(struct dotnet_stepper *stepper, struct walk_port *port,
                                     u64 table, u64 count, u64 offset)
{
    if (!stepper || !port)
        return 0;
    struct dotnet_function *function = &stepper->function;
    u64 first = 0;
    for (u32 round = 0; round < DOTNET_SEARCH_ROUNDS && count > 1; round++) {
        u64 half = count / 2;
        if (!port_read(port, table + (first + half) * sizeof(*function), function, sizeof(u32)))
            return 0;
        u64 is_above = (offset - function->start) >> 63;
        asm("" : "+r"(is_above)); // Or it would become a branch for the verifier to follow.
        first += (1 - is_above) * half;
        count -= half;
    }
    stepper->function_index = first;
    if (!port_read(port, table + first * sizeof(*function), function, sizeof(*function)))
        return 0;
    return offset - function->start < function->end - function->start ? 1 : -1;
}

// Without what follows its end.
walk_inline u64 dotnet_hash_name(const u64 *words, u64 hash)
{
    for (u32 i = 0; i < DOTNET_NAME_BYTES / sizeof(u64); i++) {
        u64 zeros = (words[i] - 0x0101010101010101) & ~words[i] & 0x8080808080808080;
        hash = hash_word(hash, words[i] & (zeros ^ (zeros - 1)));
        if (zeros)
            break;
    }
    return hash;
}

// Sets `copy.method`. Returns the address of its chunk, or 0.
walk_inline u64 dotnet_read_method(struct dotnet_stepper *stepper, struct walk_port *port,
                                   u64 method)
{
    if (!port_read(port, method, &stepper->copy, sizeof(stepper->copy.method)))
        return 0;
    return method - DOTNET_CHUNK_BYTES - stepper->copy.method.chunk_index * sizeof(u64);
}

// Differs for each context that assemblies are loaded into, also from those that have gone.
walk_inline u64 dotnet_module_serial(struct dotnet_stepper *stepper, struct walk_port *port,
                                     const struct dotnet_config *config, u64 module)
{
    u64 loader = dotnet_read(stepper, port, module + config->module_allocator);
    return dotnet_read(stepper, port, loader + config->allocator_serial);
}

// For a method that can be freed. A dynamic one is its name, which is left in `copy`.
walk_shared u64 dotnet_method_cookie(struct dotnet_stepper *stepper, struct walk_port *port,
                                     const struct dotnet_config *config, u64 method)
{
    u64 chunk = stepper && port && config ? dotnet_read_method(stepper, port, method) : 0;
    if (!chunk || !stepper || !config)
        return 0;
    if ((stepper->copy.method.flags & DOTNET_METHOD_KIND_MASK) == DOTNET_DYNAMIC_METHOD) {
        u64 name = dotnet_read(stepper, port, method + config->dynamic_name);
        return port_read(port, name, &stepper->copy, DOTNET_NAME_BYTES)
                   ? dotnet_hash_name(stepper->copy.words, method) | 1
                   : 0;
    }
    u64 type = dotnet_read(stepper, port, chunk), field = type + DOTNET_TYPE_MODULE;
    if (config->has_auxiliary)
        field = dotnet_read(stepper, port, type + DOTNET_TYPE_AUXILIARY) + DOTNET_AUXILIARY_MODULE;
    u64 module = dotnet_read(stepper, port, field);
    return hash_word(method, dotnet_module_serial(stepper, port, config, module)) | 1;
}

// Sets `found.code`, and for a method `function` and `code_base`. False if memory cannot be read.
walk_inline bool dotnet_find_method(struct dotnet_stepper *stepper, struct walk_port *port,
                                    const struct dotnet_config *config, u64 address)
{
    const struct dotnet_range *range = &stepper->range;
    struct managed_frame *code = &stepper->found.code;
    *code = (struct managed_frame){ .id = 1, .flags = DOTNET_STUB };
    if (range->flags & DOTNET_STUB_RANGES)
        return true;
    u64 table = range->table, count = range->base, start = 0, method = 0;
    stepper->code_base = range->start;
    if (range->flags & DOTNET_CODE_HEAP) {
        start = dotnet_find_start(stepper, port, address);
        u64 header = start ? dotnet_read(stepper, port, start - sizeof(u64)) : 0;
        if (header <= DOTNET_LAST_STUB_HEADER)
            return header != 0;
        if (!port_read(port, header, &stepper->copy, sizeof(stepper->copy.header)))
            return false;
        table = header + __builtin_offsetof(struct dotnet_code_header, first);
        count = stepper->copy.header.function_count;
        method = stepper->copy.header.method;
        stepper->code_base = start - stepper->copy.header.first.start;
    }
    int found = dotnet_find_function(stepper, port, table, count, address - stepper->code_base);
    if (found <= 0)
        return found && !start;
    code->flags = start ? DOTNET_COMPILED : DOTNET_PRECOMPILED;
    code->id = start ?: stepper->code_base + stepper->function.start;
    code->position = (s32)(address - code->id);
    code->cookie = range->flags & DOTNET_COLLECTIBLE
                       ? dotnet_method_cookie(stepper, port, config, method)
                       : method ?: stepper->function_index;
    return true;
}

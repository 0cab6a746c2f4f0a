// Finds the module and the function that hold an address. Once they are known, a sample reads one
// word for each module on its stack, to see that no other has taken its place.
#pragma once

#include "runtime/beam/walk/state.h"

// NULL unless it is known, and still there.
walk_inline struct beam_module *beam_known_module(struct beam_stepper *stepper,
                                                  struct walk_port *port, u64 address)
{
    u8 hint = stepper->hints[address / 512 % BEAM_HINTS];
    struct beam_module *module = &stepper->modules[hint % BEAM_KNOWN_MODULES];
    if (address - module->start >= module->size || module->generation != stepper->generation)
        return NULL;
    if (module->moment != stepper->moment &&
        beam_read(stepper, port, module->md5_address) != module->md5)
        return NULL;
    module->moment = stepper->moment;
    return module;
}

// The last of `count` sorted words, `stride` apart, that is at most `address`; or else the first.
walk_inline u64 beam_search(struct beam_stepper *stepper, struct walk_port *port, u64 first,
                            u64 count, u64 stride, u64 address)
{
    for (u32 round = 0; round < BEAM_INDEX_BITS && count > 1; round++) {
        u64 half = count / 2;
        u64 is_above = (address - beam_read(stepper, port, first + half * stride)) >> 63;
        asm("" : "+r"(is_above)); // Or it would become a branch for the verifier to follow.
        first += (1 - is_above) * half * stride;
        count -= half;
    }
    return first;
}

// Makes it known. 0 if the address is in none.
walk_shared int beam_find_module(struct beam_stepper *stepper, struct walk_port *port,
                                 const struct beam_config *config, u64 address)
{
    if (!stepper || !port || !config || !stepper->ranges.count)
        return 0;
    u64 *range = stepper->pair;
    u64 entry = beam_search(stepper, port, stepper->ranges.modules, stepper->ranges.count,
                            sizeof(stepper->pair), address);
    if (!port_read(port, entry, range, sizeof(stepper->pair)) ||
        address - range[0] >= range[1] - range[0])
        return 0;
    u64 slot = hash_word(0, range[0]) % BEAM_KNOWN_MODULES;
    struct beam_module *module = &stepper->modules[slot];
    stepper->hints[address / 512 % BEAM_HINTS] = (u8)slot;
    module->start = range[0];
    module->size = range[1] - range[0];
    module->md5_address = beam_read(
        stepper, port, range[0] + config->header_functions - BEAM_HEADER_MD5_BEFORE_FUNCTIONS);
    module->md5 = beam_read(stepper, port, module->md5_address);
    module->generation = stepper->generation;
    module->moment = stepper->moment;
    return 1;
}

// The digest of a module leaves out its lines, so a function's first is added.
walk_inline u64 beam_function_cookie(struct beam_stepper *stepper, struct walk_port *port,
                                     u64 header, u64 md5, u64 index)
{
    u64 table = beam_read(stepper, port, header + BEAM_HEADER_LINES), location = 0;
    if (table && port_read(port, table, &stepper->lines, sizeof(stepper->lines))) {
        u64 starts = table + sizeof(stepper->lines);
        u64 entry = beam_read(stepper, port, starts + index * sizeof(u64));
        entry = (entry - beam_read(stepper, port, starts)) / sizeof(u64);
        location = (u16)beam_read(stepper, port,
                                  stepper->lines.locations + entry * stepper->lines.location_bytes);
    }
    return hash_word(md5, location) << BEAM_INDEX_BITS | index;
}

walk_inline struct beam_function *beam_function_for(struct beam_stepper *stepper, u64 address)
{
    return &stepper->functions[(address >> 4 ^ address >> 14) % BEAM_KNOWN_FUNCTIONS];
}

// Differs from one loading of any module to the next, since a module may be purged in between.
walk_inline u64 beam_module_key(const struct beam_module *module)
{
    return module->generation + module->start + module->md5;
}

// Makes it known. 0 if the address is before or after the module's functions.
walk_shared int beam_find_function(struct beam_stepper *stepper, struct walk_port *port,
                                   const struct beam_config *config,
                                   const struct beam_module *module, u64 address)
{
    if (!stepper || !port || !config || !module)
        return 0;
    u64 table = module->start + config->header_functions;
    u64 entry = beam_search(stepper, port, table, beam_read(stepper, port, module->start),
                            sizeof(u64), address);
    u64 *range = stepper->pair;
    if (!port_read(port, entry, range, sizeof(stepper->pair)) ||
        address - range[0] >= range[1] - range[0] || entry - table >= 8 << BEAM_INDEX_BITS)
        return 0;
    struct beam_function *function = beam_function_for(stepper, address);
    function->start = range[0];
    function->size = range[1] - range[0];
    function->module_key = beam_module_key(module);
    function->cookie = beam_function_cookie(stepper, port, module->start, module->md5,
                                            (entry - table) / sizeof(u64));
    return 1;
}

walk_inline u64 beam_function_index(u64 cookie)
{
    return cookie % (1 << BEAM_INDEX_BITS);
}

// Leaves `out` alone if the address is in no function.
walk_inline void beam_name_code(struct beam_stepper *stepper, struct walk_port *port,
                                const struct beam_config *config, u64 address,
                                struct managed_frame *out)
{
    const struct beam_module *module = beam_known_module(stepper, port, address);
    if (!module && beam_find_module(stepper, port, config, address))
        module = beam_known_module(stepper, port, address);
    if (!module)
        return;
    const struct beam_function *function = beam_function_for(stepper, address);
    bool is_known = address - function->start < function->size &&
                    function->module_key == beam_module_key(module);
    if (!is_known && !beam_find_function(stepper, port, config, module, address))
        return;
    *out = (struct managed_frame){
        .id = module->start + beam_function_index(function->cookie) * sizeof(u64),
        .cookie = function->cookie,
        .position = (s32)(address - function->start),
        .flags = BEAM_FUNCTION,
    };
}

// Tells which function a frame runs.
//
// The collector moves and frees objects, and gives their addresses to others. So what is remembered
// of a function is only used if the frame's own closure leads to it, and its script is the same.
#pragma once

#include "runtime/v8/walk/state.h"

walk_inline u64 v8_shared_of_closure(struct v8_stepper *stepper, struct walk_port *port,
                                     const struct v8_config *config)
{
    u64 address = stepper->closure - 1 + config->layout.function_shared;
    const u64 *shared = v8_is_object(stepper->closure) ? port_view(port, PORT_HEAP_STRINGS, address,
                                                                   &stepper->room, sizeof(u64))
                                                       : NULL;
    return shared ? *shared : 0;
}

walk_inline bool v8_has_function(struct v8_stepper *stepper, struct walk_port *port,
                                 const struct v8_config *config)
{
    return stepper->closure &&
           v8_type(port, &stepper->room, v8_shared_of_closure(stepper, port, config)) ==
               config->layout.type_shared;
}

// Recursion costs no reads.
walk_inline bool v8_was_just_met(const struct v8_stepper *stepper,
                                 const struct v8_known_function *known)
{
    return known->moment == stepper->moment && known->closure == stepper->closure;
}

walk_inline bool v8_script_is_same(struct v8_stepper *stepper, struct walk_port *port,
                                   const struct v8_known_function *known)
{
    if (!known->script)
        return true;
    struct v8_script_check *check = &stepper->scripts[known->script_id % V8_SCRIPT_SLOTS];
    if (check->script != known->script || check->moment != stepper->moment) {
        u32 id = (u32)v8_smi(v8_field(port, &stepper->room, known->script, V8_SCRIPT_ID));
        *check = (struct v8_script_check){ known->script, id, stepper->moment };
    }
    return check->id == known->script_id;
}

walk_inline void v8_remember_identity(const struct v8_stepper *stepper,
                                      struct v8_known_function *known)
{
    const struct v8_identity *identity = &stepper->identity;
    known->shared = identity->shared;
    known->script = identity->script;
    known->cookie = identity->cookie;
    known->script_id = (u32)v8_smi(identity->script_id);
}

walk_inline void v8_note_met(const struct v8_stepper *stepper, struct v8_known_function *known)
{
    known->closure = stepper->closure;
    known->moment = stepper->moment;
}

// Of the map and the fields that are set once, or with the bytecode. 0 if it cannot be read.
walk_inline u64 v8_hash_shared(struct v8_stepper *stepper, struct walk_port *port,
                               const struct v8_layout *layout, u64 shared)
{
    const u64 *words = stepper->block.words;
    if (!port_read(port, shared - 1, stepper->block.words, 8 * V8_HEADER_WORDS) &&
        !port_read(port, shared - 1, stepper->block.words, 8 * (V8_HEADER_WORDS - 1)))
        return 0;
    u64 literal_id = words[layout->shared_literal_id / 8 % V8_HEADER_WORDS] >> 32;
    return hash_word(hash_word(words[0] + literal_id, words[V8_SHARED_DATA / 8]),
                     words[layout->shared_script / 8 % V8_HEADER_WORDS]);
}

// The function of the frame's closure, or NULL.
walk_inline const struct v8_function_site *
v8_find_function(struct v8_stepper *stepper, struct walk_port *port, const struct v8_config *config)
{
    const struct v8_layout *layout = &config->layout;
    u64 shared = v8_shared_of_closure(stepper, port, config);
    u64 key = v8_key(stepper, shared);
    struct v8_function_site *site = &stepper->functions[key % V8_FUNCTION_SLOTS];
    if (site->key == key && site->function.moment == stepper->moment)
        return site;
    u64 hash = v8_hash_shared(stepper, port, layout, shared);
    if (site->key != key || site->shared_hash != hash ||
        !v8_script_is_same(stepper, port, &site->function)) {
        if (!v8_identify_function(port, layout, shared, &stepper->identity))
            return NULL;
        site->key = key;
        site->shared_hash = hash;
        site->bytecode = v8_bytecode_of(port, &stepper->room, layout, shared);
        v8_remember_identity(stepper, &site->function);
    }
    v8_note_met(stepper, &site->function);
    return site;
}

walk_inline bool v8_has_bytecode(struct v8_stepper *stepper, struct walk_port *port,
                                 const struct v8_config *config,
                                 const struct v8_function_site *site, u64 bytecode)
{
    if (bytecode == site->bytecode)
        return true;
    u64 *room = &stepper->room;
    u64 current = v8_bytecode_of(port, room, &config->layout, site->function.shared);
    return v8_forwarded(port, room, current) == v8_forwarded(port, room, bytecode);
}

// For a frame in a builtin that has a closure. If that is a builtin too, it keeps its native name.
// Otherwise this is the interpreter, or a builtin that builds, changes or takes down the frame.
// Code that could not be read may be compiled, and is named only if the frame is the interpreter's.
walk_inline void v8_name_by_closure(struct v8_stepper *stepper, struct walk_port *port,
                                    const struct v8_config *config, const struct native_walk *walk,
                                    bool may_be_compiled, struct jit_step *out)
{
    const struct v8_function_site *site = v8_find_function(stepper, port, config);
    if (!site) {
        v8_name_kind(out, V8_LOST);
        return;
    }
    if (!site->function.script)
        return;
    v8_name_frame(out, V8_INTERPRETED, site->function.shared, site->function.cookie, -1);
    u64 bytecode = v8_frame_slot(stepper, port, walk, V8_SLOT_BYTECODE);
    u64 offset = v8_frame_slot(stepper, port, walk, V8_SLOT_BYTECODE_OFFSET);
    if (!offset || (u32)offset || !v8_has_bytecode(stepper, port, config, site, bytecode)) {
        if (may_be_compiled)
            v8_name_kind(out, V8_LOST);
        return;
    }

    const u64 *general = walk->registers.general;
    bool is_in_handler =
        !walk->interrupted && native_walk_knows(walk, V8_REGISTER_BYTECODE_OFFSET) &&
        general[V8_REGISTER_BYTECODE] == bytecode && general[V8_REGISTER_BYTECODE_OFFSET] < 1 << 24;
    // It counts from the tagged pointer.
    s64 position = is_in_handler ? (s64)general[V8_REGISTER_BYTECODE_OFFSET] : v8_smi(offset);
    out->code.position = (s32)(position - (config->layout.bytecode_header - 1));
}

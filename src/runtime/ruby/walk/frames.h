// The steps that follow the control frames of one execution context.
#pragma once

#include "runtime/ruby/walk/state.h"

// How many blocks may lie around a frame's code before its class is left out of its name.
enum { RUBY_SCOPE_LIMIT = 32 };

walk_inline bool ruby_env_read(struct ruby_walk *walk, struct walk_port *port, u64 address)
{
    struct ruby_env *env = &walk->env;
    return !(address & 7) && port_read_word(port, address, &env->flags) && env->flags & 1 &&
           port_read_word(port, address - 8, &env->outer) &&
           port_read_word(port, address - 16, &env->method);
}

// Reads the method entry of `walk->env` into `walk->copy`. A method that has used $~ or $_ keeps
// the entry with those.
walk_inline bool ruby_method_read(struct ruby_walk *walk, struct walk_port *port)
{
    u32 type = ruby_object_read(port, walk->env.method, &walk->copy);
    if (type == RUBY_SPECIAL_VARIABLES)
        type = ruby_object_read(port, walk->copy.words[1], &walk->copy);
    return type == RUBY_METHOD_ENTRY;
}

// Completes `walk->code` and yields it. `owner` may be 0.
walk_inline enum managed_step ruby_yield_code(struct ruby_walk *walk, struct walk_port *port,
                                              const struct ruby_layout *layout, u64 owner,
                                              struct managed_frame *out)
{
    if (owner && owner != walk->owner) {
        walk->owner = owner;
        walk->owner_hash = ruby_class_hash(port, layout, owner, &walk->copy);
    }
    u64 owner_hash = owner ? walk->owner_hash : 0;
    *out = walk->code;
    ruby_frame_identify(out, walk->iseq.address, walk->iseq.hash, owner_hash ? owner : 0,
                        owner_hash);
    walk->phase = walk->marker.kind == MANAGED_CODE ? RUBY_PHASE_FRAME : RUBY_PHASE_MARKER;
    return STEP_FRAME;
}

// Code is named after the method that it is written in, whose environment is the outermost.
walk_inline enum managed_step ruby_step_scope(struct ruby_walk *walk, struct walk_port *port,
                                              const struct ruby_layout *layout,
                                              struct managed_frame *out)
{
    u64 owner = 0;
    if (!(walk->env.flags & RUBY_ENV_LOCAL)) {
        if (++walk->scope_depth <= RUBY_SCOPE_LIMIT &&
            ruby_env_read(walk, port, walk->env.outer & ~3ULL))
            return STEP_AGAIN;
    } else if ((walk->env.flags & RUBY_ENV_TYPE) == RUBY_ENV_METHOD &&
               ruby_method_read(walk, port)) {
        owner = field_u64(&walk->copy, layout->method_owner);
    }
    return ruby_yield_code(walk, port, layout, owner, out);
}

// The innermost frame may be half pushed, and is then not there yet. But while the collector
// runs, it is rather one whose objects are being moved.
walk_inline enum managed_step ruby_bad_frame(struct ruby_walk *walk)
{
    bool is_innermost = walk->base.frame_address == walk->first_frame;
    return is_innermost && !walk->is_collecting ? STEP_AGAIN : ruby_give_up(walk);
}

walk_inline enum managed_step ruby_step_c_method(struct ruby_walk *walk, struct walk_port *port,
                                                 const struct ruby_layout *layout,
                                                 struct managed_frame *out)
{
    if (!ruby_method_read(walk, port))
        return ruby_bad_frame(walk);
    u64 owner = field_u64(&walk->copy, layout->method_owner);
    if (!port_read(port, field_u64(&walk->copy, layout->method_definition), &walk->copy,
                   layout->definition_size))
        return ruby_bad_frame(walk);
    // An ID is never used again, so it needs no hash.
    walk->iseq = (struct ruby_iseq){ .address = field_u64(&walk->copy, layout->definition_id) };
    walk->code = (struct managed_frame){ .flags = RUBY_FRAME_C_METHOD };
    walk->marker.kind = MANAGED_NATIVE_BODY;
    walk->marker.id = field_u64(&walk->copy, layout->definition_function);
    return ruby_yield_code(walk, port, layout, owner, out);
}

// Leaves it in `walk->iseq`.
walk_inline bool ruby_iseq_find(struct ruby_walk *walk, struct walk_port *port,
                                const struct ruby_layout *layout, u64 address)
{
    struct ruby_iseq *known = &walk->iseqs[hash_word(0, address) % RUBY_KNOWN_ISEQS];
    if (known->address != address) {
        known->address = address;
        known->hash = ruby_iseq_hash(&walk->reader, port, layout, address);
        known->code = field_u64(&walk->reader.body, layout->body_code);
        known->length = field_u32(&walk->reader.body, layout->body_length);
    }
    walk->iseq = *known;
    return address && known->hash;
}

walk_inline enum managed_step ruby_step_iseq(struct ruby_walk *walk, struct walk_port *port,
                                             const struct ruby_layout *layout, u64 iseq, u64 pc)
{
    if (!ruby_iseq_find(walk, port, layout, iseq))
        return ruby_bad_frame(walk);
    u64 position = (pc - walk->iseq.code) / 8;
    if (position > walk->iseq.length)
        return ruby_bad_frame(walk);

    bool is_innermost = walk->base.frame_address == walk->first_frame;
    walk->code = (struct managed_frame){ .position = (s32)position,
                                         .flags = is_innermost ? RUBY_FRAME_INNERMOST : 0 };
    // Ruby pushes such a frame first, and calls rb_vm_exec() for it afterwards.
    if (walk->env.flags & RUBY_ENV_FINISH)
        walk->marker.kind = is_innermost ? MANAGED_EARLY_ENTRY : MANAGED_ENTRY;
    walk->scope_depth = 0;
    walk->phase = RUBY_PHASE_SCOPE;
    return STEP_AGAIN;
}

walk_inline bool ruby_type_has_iseq(u32 type)
{
    return type == RUBY_ENV_METHOD || type == RUBY_ENV_BLOCK || type == RUBY_ENV_CLASS ||
           type == RUBY_ENV_TOP || type == RUBY_ENV_EVAL || type == RUBY_ENV_RESCUE;
}

walk_inline enum managed_step ruby_step_frame(struct ruby_walk *walk, struct walk_port *port,
                                              const struct ruby_layout *layout,
                                              struct managed_frame *out)
{
    if (walk->frame >= walk->frames_end) {
        *out = (struct managed_frame){ .id = walk->native_top, .kind = MANAGED_STACK_TOP };
        walk->phase = RUBY_PHASE_DONE;
        return STEP_FRAME;
    }
    walk->base.frame_address = walk->frame;
    walk->frame += layout->frame_size;
    const union struct_copy *frame =
        port_view(port, PORT_HEAP_CODE, walk->base.frame_address, &walk->copy, layout->frame_size);
    if (!frame)
        return ruby_give_up(walk);
    u64 pc = field_u64(frame, layout->frame_pc);
    u64 iseq = field_u64(frame, layout->frame_iseq);
    if (!ruby_env_read(walk, port, field_u64(frame, layout->frame_env)))
        return ruby_bad_frame(walk);

    // Backtraces show none of these. One without a pc stands for an extension that is being loaded.
    u32 type = walk->env.flags & RUBY_ENV_TYPE;
    if (type == RUBY_ENV_DUMMY || type == RUBY_ENV_C_BLOCK || (type == RUBY_ENV_TOP && !pc))
        return STEP_AGAIN;
    if (!walk->is_on_its_stack)
        return ruby_give_up(walk);
    walk->marker = (struct managed_frame){ 0 };
    if (type == RUBY_ENV_C_METHOD && !iseq)
        return ruby_step_c_method(walk, port, layout, out);
    return ruby_type_has_iseq(type) ? ruby_step_iseq(walk, port, layout, iseq, pc)
                                    : ruby_bad_frame(walk);
}

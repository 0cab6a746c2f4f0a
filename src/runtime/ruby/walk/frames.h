// The steps that follow the control frames of one execution context.
#pragma once

#include "runtime/ruby/walk/classes.h"
#include "runtime/ruby/walk/memo.h"

// How many blocks may lie around a frame's code before its class is left out of its name.
enum { RUBY_SCOPE_LIMIT = 256 };

// Those on the stack lie together. One that a closure has captured is alone on the heap.
walk_inline bool ruby_env_read(struct ruby_walk *walk, struct walk_port *port, u64 address)
{
    struct ruby_env *env = &walk->env;
    if (address & 7)
        return false;
    if (address - walk->stack >= walk->frames_end - walk->stack)
        return port_read(port, address - 16, env, sizeof(*env)) && env->flags & 1;
    return port_read_word(port, address, &env->flags) && env->flags & 1 &&
           port_read_word(port, address - 8, &env->outer) &&
           port_read_word(port, address - 16, &env->method);
}

walk_inline bool ruby_is_innermost(const struct ruby_walk *walk)
{
    return walk->base.frame_address == walk->first_frame;
}

// The innermost frame may be half pushed, and is then not there yet. But while the collector
// runs, it is rather one whose objects are being moved.
walk_inline enum managed_step ruby_bad_frame(struct ruby_walk *walk)
{
    walk->phase = RUBY_PHASE_FRAME;
    return ruby_is_innermost(walk) && !walk->is_collecting ? STEP_AGAIN : ruby_give_up(walk);
}

walk_inline enum managed_step
ruby_yield_code(struct ruby_walk *walk, const struct ruby_layout *layout, struct managed_frame *out)
{
    const struct ruby_code *code = &walk->code;
    *out = (struct managed_frame){ .flags = RUBY_FRAME_C_METHOD };
    if (walk->iseq) {
        u64 position = (walk->pc - code->start) / 8;
        // YJIT leaves a new frame the pc of an earlier one, until it calls something.
        if (position > code->length && !(ruby_is_innermost(walk) && !ruby_publishes_early(layout)))
            return ruby_bad_frame(walk);
        out->position = position > code->length ? -1 : (s32)position;
        out->flags = ruby_is_innermost(walk) ? RUBY_FRAME_INNERMOST : 0;
    } else {
        walk->marker.id = code->start;
    }
    ruby_frame_identify(out, code->id, code->owner, code->hash);
    walk->phase = walk->marker.kind == MANAGED_CODE ? RUBY_PHASE_FRAME : RUBY_PHASE_MARKER;
    return STEP_FRAME;
}

walk_inline enum managed_step ruby_step_named(struct ruby_walk *walk, struct walk_port *port,
                                              const struct ruby_layout *layout,
                                              struct managed_frame *out)
{
    walk->code.owner = walk->owner.name;
    walk->code.hash = ruby_name_hash(walk->code_hash, walk->owner.hash);
    walk->is_old &= walk->owner.name || !walk->owner.class; // It may yet get a name.
    // Before 3.3 a frame can be seen before it is filled, with dead objects in it.
    if (!ruby_is_innermost(walk) || layout->series >= 33)
        ruby_memo_keep(walk, port);
    return ruby_yield_code(walk, layout, out);
}

// Reads the method entry into `walk->copy`. A method that has used $~ or $_ keeps it with those.
walk_inline bool ruby_method_read(struct ruby_walk *walk, struct walk_port *port,
                                  const struct ruby_layout *layout)
{
    u32 type = ruby_object_read(port, walk->method, &walk->copy);
    walk->is_old = !walk->method || (type && !(~walk->copy.words[0] & layout->old_flags));
    if (type == RUBY_SPECIAL_VARIABLES)
        type = ruby_object_read(port, walk->copy.words[1], &walk->copy);
    return type == RUBY_METHOD_ENTRY;
}

// Fills `walk->code`, apart from what depends on its owner.
walk_inline enum managed_step ruby_step_code(struct ruby_walk *walk, struct walk_port *port,
                                             const struct ruby_layout *layout)
{
    struct ruby_code *code = &walk->code;
    bool has_method = ruby_method_read(walk, port, layout);
    u64 owner = has_method ? field_u64(&walk->copy, layout->method_owner) : 0;
    if (walk->iseq) {
        walk->code_hash = ruby_iseq_hash(&walk->reader, port, layout, walk->iseq);
        if (!walk->code_hash)
            return ruby_bad_frame(walk);
        walk->is_old &= !(~walk->reader.flags & layout->old_flags);
        code->id = walk->iseq;
        code->start = field_u64(&walk->reader.body, layout->body_code);
        code->length = field_u32(&walk->reader.body, layout->body_length);
    } else {
        if (!has_method || !port_read(port, field_u64(&walk->copy, layout->method_definition),
                                      &walk->copy, (u8)(layout->definition_id + 8)))
            return ruby_bad_frame(walk);
        walk->code_hash = 0; // An ID is never used again.
        code->id = field_u64(&walk->copy, layout->definition_id);
        code->start = field_u64(&walk->copy, layout->definition_function);
    }
    ruby_owner_begin(walk, layout, owner);
    return STEP_AGAIN;
}

// Code is named after the method that it is written in, whose environment is the outermost.
walk_inline enum managed_step ruby_step_scope(struct ruby_walk *walk, struct walk_port *port,
                                              const struct ruby_layout *layout,
                                              struct managed_frame *out)
{
    if (!(walk->env.flags & RUBY_ENV_LOCAL)) {
        if (++walk->scope_depth > RUBY_SCOPE_LIMIT ||
            !ruby_env_read(walk, port, walk->env.outer & ~3ULL))
            walk->env.flags = RUBY_ENV_LOCAL;
        else if (!(walk->env.flags & RUBY_ENV_LOCAL))
            return STEP_AGAIN;
    }
    u32 type = walk->env.flags & RUBY_ENV_TYPE;
    walk->method = type == RUBY_ENV_METHOD || !walk->iseq ? walk->env.method : 0;
    if (ruby_memo_find(walk, port))
        return ruby_yield_code(walk, layout, out);
    walk->phase = RUBY_PHASE_CODE;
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
    if (walk->is_unsure && walk->frame != walk->first_frame) {
        walk->is_unsure = false;
        *out = (struct managed_frame){ .kind = MANAGED_UNSURE };
        return STEP_FRAME;
    }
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
    walk->pc = field_u64(frame, layout->frame_pc);
    walk->iseq = field_u64(frame, layout->frame_iseq);
    if (!ruby_env_read(walk, port, field_u64(frame, layout->frame_env)))
        return ruby_bad_frame(walk);

    // Backtraces show none of these. One without a pc stands for an extension that is being loaded.
    u32 type = walk->env.flags & RUBY_ENV_TYPE;
    if (type == RUBY_ENV_DUMMY || type == RUBY_ENV_C_BLOCK || (type == RUBY_ENV_TOP && !walk->pc))
        return STEP_AGAIN;
    if (!walk->is_on_its_stack)
        return ruby_give_up(walk);
    if (walk->iseq ? !ruby_type_has_iseq(type) : type != RUBY_ENV_C_METHOD)
        return ruby_bad_frame(walk);

    walk->marker =
        (struct managed_frame){ .kind = walk->iseq ? MANAGED_CODE : MANAGED_NATIVE_BODY };
    // Ruby pushes such a frame first, and calls rb_vm_exec() for it afterwards.
    if (walk->iseq && walk->env.flags & RUBY_ENV_FINISH)
        walk->marker.kind = ruby_is_innermost(walk) ? MANAGED_EARLY_ENTRY : MANAGED_ENTRY;
    walk->scope_depth = 0;
    walk->phase = RUBY_PHASE_SCOPE;
    return STEP_AGAIN;
}

// The step from a compiled method. Its frame has a fixed size, and no frame pointer.
#pragma once

#include "runtime/hotspot/walk/partial_frames.h"

enum { HOTSPOT_PUSHED_LIMIT = 256 };

walk_inline u64 hotspot_site_key(const struct hotspot_stepper *stepper, u64 pc)
{
    return stepper->common.image ^ pc;
}

walk_inline struct hotspot_call_site *hotspot_site_for(struct hotspot_stepper *stepper, u64 pc)
{
    return &stepper->sites[(pc ^ pc >> 10) / 4 % JIT_CACHE_SLOTS];
}

// Whether what is remembered of that return address still holds.
walk_inline bool hotspot_site_is_current(struct hotspot_stepper *stepper, struct walk_port *port,
                                         const struct hotspot_blob_layout *layout,
                                         struct hotspot_call_site *site, u64 pc)
{
    if (site->key != hotspot_site_key(stepper, pc))
        return false;
    if (site->moment == stepper->common.moment)
        return true;
    if (!hotspot_read_header(stepper, port, site->blob - layout->start, layout->compile_id + 4U) ||
        hotspot_blob_identity(stepper, layout) != site->identity)
        return false;
    site->moment = stepper->common.moment;
    return true;
}

walk_inline void hotspot_remember_site(struct hotspot_stepper *stepper,
                                       struct hotspot_call_site *site, u64 pc)
{
    const struct hotspot_blob *blob = &stepper->blob;
    *site = (struct hotspot_call_site){
        .key = hotspot_site_key(stepper, pc),
        .moment = stepper->common.moment,
        .blob = blob->address,
        .identity = blob->identity,
        .compile_id = blob->compile_id,
        .code_offset = (u32)(blob->code - blob->address),
        .frame_size = blob->frame_size,
        .orig_pc_offset = blob->orig_pc_offset,
    };
}

// For a step whose frame may have had more pushed onto it, as around the slow path of a barrier or
// of a native method. The latter has a frame pointer.
walk_shared int hotspot_confirm_caller(struct hotspot_stepper *stepper, struct walk_port *port,
                                       const struct hotspot_config *config,
                                       const struct native_walk *walk, struct jit_step *out)
{
    if (!stepper || !port || !config || !walk || !out ||
        hotspot_is_caller(stepper, port, config, out->pc, out->sp))
        return 0;
    u64 cfa = hotspot_fp(walk) + 16;
    bool is_near = cfa - out->sp < HOTSPOT_PUSHED_LIMIT && cfa > out->sp;
    out->flags = JIT_USED_FP;
    hotspot_leave_frame(stepper, port, out, cfa);
    // An interpreted caller has its own frame pointer close by, and is told by its sender's sp.
    if (!is_near || !hotspot_is_caller(stepper, port, config, out->pc, out->sp) ||
        hotspot_slot(stepper, port, cfa - 16 + (u64)HOTSPOT_SENDER_SP_SLOT * 8) - cfa <
            HOTSPOT_FRAME_LIMIT)
        out->verdict = JIT_BROKEN;
    return 0;
}

walk_inline void hotspot_step_from_call(struct hotspot_stepper *stepper, struct walk_port *port,
                                        const struct hotspot_config *config,
                                        const struct native_walk *walk,
                                        const struct hotspot_call_site *site,
                                        enum hotspot_callee callee, struct jit_step *out)
{
    u64 pc = walk->registers.pc, sp = walk->registers.general[REGISTER_SP];
    // A frame that is to be deoptimised returns to a handler, and keeps where it was.
    if (site->orig_pc_offset >= 0)
        pc = hotspot_slot(stepper, port, sp + (u32)site->orig_pc_offset);
    hotspot_name_frame(out, HOTSPOT_COMPILED_CALL, site->blob, site->compile_id,
                       (s64)(pc - site->blob - site->code_offset));
    if (callee == CALLEE_OTHER && hotspot_callee_of(stepper, port, walk->registers.pc))
        sp += hotspot_pushed_for_call(&stepper->call);
    hotspot_leave_frame(stepper, port, out, sp + site->frame_size);
    out->flags = site->orig_pc_offset < 0 ? JIT_FIXED_SIZE : 0;
    if (callee == CALLEE_OTHER && !stepper->is_guess)
        hotspot_confirm_caller(stepper, port, config, walk, out);
    stepper->callee = CALLEE_METHOD;
}

// `stepper->blob` is the method's, and `stepper->code` that around the pc. True if the caller has
// yet to be confirmed.
walk_shared int hotspot_step_interrupted(struct hotspot_stepper *stepper, struct walk_port *port,
                                         const struct hotspot_config *config,
                                         const struct native_walk *walk, struct jit_step *out)
{
    if (!stepper || !port || !config || !walk || !out)
        return 0;
    const struct hotspot_blob *blob = &stepper->blob;
    u64 pc = walk->registers.pc;
    s64 offset = (s64)(pc - blob->code);
    hotspot_name_frame(out, HOTSPOT_COMPILED_INTERRUPTED, blob->address, blob->compile_id, offset);
    stepper->callee = CALLEE_METHOD;

    // Its calls of the interpreter pass through its stubs, and so do those of method handles.
    bool is_stub =
        !blob->frame_size || (blob->stub_offset && pc - blob->address >= blob->stub_offset);
    if (is_stub)
        hotspot_name_frame(out, HOTSPOT_TRANSITION, 1, 0, 0);
    bool has_saved = hotspot_leave_interrupted(stepper, port, walk, is_stub, out);
    out->flags = JIT_USED_FP;
    if (!has_saved && !hotspot_is_caller(stepper, port, config, out->pc, out->sp))
        out->verdict = JIT_BROKEN;
    return has_saved;
}

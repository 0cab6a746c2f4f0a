#pragma once

#include "runtime/hotspot/walk/code_cache.h"

// For a thread that was interrupted with no whole frame for the method that it enters or leaves.
walk_shared int hotspot_step_in_transition(struct hotspot_stepper *stepper, struct walk_port *port,
                                           const struct hotspot_config *config,
                                           const struct native_walk *walk, struct jit_step *out)
{
    if (!stepper || !port || !config || !walk || !out)
        return TRANSITION_NONE;
    const u64 *general = walk->registers.general;
    u64 sp = general[REGISTER_SP], fp = general[REGISTER_FP];
    u64 sender_sp = hotspot_sender_sp(config, walk);
    u64 top = hotspot_slot(stepper, port, sp);
    bool has_sender_sp = sender_sp - sp - 1 < HOTSPOT_FRAME_LIMIT;

    if (hotspot_code_resumes(&stepper->code))
        return TRANSITION_WITHIN;
    if (has_sender_sp && fp - sp >= sender_sp - sp) {
        u64 pc = hotspot_in_code_cache(stepper, top) ? top : general[HOTSPOT_RETURN_REGISTER];
        hotspot_return_to(stepper, out, pc, sender_sp, fp);
    } else if (hotspot_in_code_cache(stepper, general[HOTSPOT_EXIT_RETURN_REGISTER])) {
        hotspot_return_to(stepper, out, general[HOTSPOT_EXIT_RETURN_REGISTER],
                          general[HOTSPOT_EXIT_SP_REGISTER], fp);
    } else if (hotspot_in_code_cache(stepper, top) && hotspot_code_has_left(&stepper->code)) {
        hotspot_return_to(stepper, out, top, general[HOTSPOT_EXIT_SP_REGISTER], fp);
    } else if (fp - sp < config->fixed_slots * sizeof(u64)) {
        hotspot_leave_frame(stepper, port, out, fp + 16);
        out->sp = fp == sp ? sender_sp
                           : hotspot_slot(stepper, port, fp + (u64)HOTSPOT_SENDER_SP_SLOT * 8);
        if (out->sp - fp > HOTSPOT_FRAME_LIMIT ||
            !hotspot_is_caller(stepper, port, config, out->pc, out->sp))
            out->verdict = JIT_BROKEN;
        return TRANSITION_STEPPED;
    } else {
        return TRANSITION_NONE;
    }

    if (hotspot_in_interpreter(stepper, out->pc)) {
        out->verdict = JIT_BROKEN;
        return TRANSITION_WITHIN;
    }
    if (out->sp - sp > HOTSPOT_FRAME_LIMIT ||
        !hotspot_is_caller(stepper, port, config, out->pc, out->sp))
        out->verdict = JIT_BROKEN;
    return TRANSITION_STEPPED;
}

walk_inline bool hotspot_leave_interrupted(struct hotspot_stepper *stepper, struct walk_port *port,
                                           const struct native_walk *walk, bool is_stub,
                                           struct jit_step *out)
{
    const struct hotspot_blob *blob = &stepper->blob;
    u64 sp = walk->registers.general[REGISTER_SP];
    bool keeps_fp = true;
    u64 size = sizeof(u64);
    if (!is_stub && hotspot_is_off_alignment(sp)) {
        keeps_fp = (s64)(walk->registers.pc - blob->code) < blob->frame_complete ||
                   hotspot_code_lacks_frame(&stepper->code);
        size += keeps_fp ? 0 : blob->frame_size;
    } else if (!is_stub) {
        keeps_fp = hotspot_code_saves_fp(&stepper->code, blob->frame_size);
        size = hotspot_code_has_only_fp(&stepper->code) ? 2 * sizeof(u64) : blob->frame_size;
    }
    hotspot_leave_frame(stepper, port, out, sp + size);
    if (keeps_fp)
        out->fp = walk->registers.general[REGISTER_FP];
    return !keeps_fp;
}

walk_shared int hotspot_leave_bare_stub(struct hotspot_stepper *stepper, struct walk_port *port,
                                        const struct hotspot_config *config,
                                        const struct native_walk *walk, struct jit_step *out)
{
    if (!stepper || !port || !config || !walk || !out)
        return 0;
    u64 sp = walk->registers.general[REGISTER_SP], fp = hotspot_fp(walk);
    for (u32 pushed = 0; pushed <= HOTSPOT_STUB_PUSH_LIMIT; pushed++) {
        u64 cfa = sp + (pushed + 1) * sizeof(u64);
        u64 pc = hotspot_slot(stepper, port, cfa - 8);
        if (hotspot_stub_returns_to(stepper, port, config, pc, cfa)) {
            hotspot_return_to(stepper, out, pc, cfa, fp);
            return 1;
        }
    }
    return 0;
}

// An adapter moves the return address before the arguments.
walk_inline void hotspot_return_from_adapter(struct hotspot_stepper *stepper,
                                             struct walk_port *port, const struct native_walk *walk,
                                             struct jit_step *out)
{
    const u64 *general = walk->registers.general;
    u64 pc = hotspot_slot(stepper, port, general[REGISTER_SP]),
        cfa = general[REGISTER_SP] + sizeof(u64);
    if (!hotspot_in_code_cache(stepper, pc) || hotspot_code_stores_return(&stepper->code)) {
        pc = general[HOTSPOT_RETURN_REGISTER];
        cfa = general[REGISTER_SP];
    }
    hotspot_return_to(stepper, out, pc, cfa, general[REGISTER_FP]);
}

// It has pushed that many words, and has left the frame pointer alone.
walk_inline void hotspot_return_past(struct hotspot_stepper *stepper, struct walk_port *port,
                                     const struct native_walk *walk, u64 words,
                                     struct jit_step *out)
{
    u64 cfa = walk->registers.general[REGISTER_SP] + (words + 1) * sizeof(u64);
    hotspot_return_to(stepper, out, hotspot_slot(stepper, port, cfa - 8), cfa, hotspot_fp(walk));
}

// The step from a frame of the interpreter.
//
// While a method is entered or left, the frame pointer is still or again the caller's. A compiled
// caller may have left it as it was many frames further out, so it is believed only if its frame is
// running, or has made the very call that the stack pointer shows.
#pragma once

#include "runtime/hotspot/walk/partial_frames.h"

enum {
    HOTSPOT_FP_SEARCH_WORDS = 40,
    HOTSPOT_MONITOR_BYTES = 16,
};

// A class is told from one that had its place before by its name, whose Symbol has a random hash.
walk_inline u64 hotspot_class_hash(struct hotspot_stepper *stepper, struct walk_port *port,
                                   const struct hotspot_method_layout *layout, u64 constants)
{
    struct hotspot_class *known =
        &stepper->classes[hash_word(0, constants) % HOTSPOT_KNOWN_CLASSES];
    if (known->constants == constants && known->moment == stepper->common.moment)
        return known->hash;
    u64 holder = hotspot_read(stepper, port, constants + layout->pool_holder, sizeof(u64));
    u64 name = hotspot_read(stepper, port, holder + layout->class_name, sizeof(u64));
    u64 start = hotspot_read(stepper, port, name, sizeof(u64));
    start &= ~(0xffffULL << layout->symbol_refcount % 8 * 8);
    *known = (struct hotspot_class){ constants, stepper->common.moment,
                                     hash_word(hash_word(constants, name), start) };
    return known->hash;
}

// Sets `stepper->method`.
walk_shared int hotspot_read_method(struct hotspot_stepper *stepper, struct walk_port *port,
                                    const struct hotspot_config *config, u64 method)
{
    if (!stepper || !port || !config || method % sizeof(u64))
        return 0;
    const struct hotspot_method_layout *layout = &config->method;
    u64 constant_part = hotspot_read(stepper, port, method + layout->const_method, sizeof(u64));
    if (!hotspot_read_header(stepper, port, constant_part, layout->const_method_bytes))
        return 0;
    u64 size = hotspot_field(stepper, shorts, layout->code_size);
    u64 shape = size << 16 | hotspot_field(stepper, shorts, layout->name_index);
    u64 hash =
        hotspot_class_hash(stepper, port, layout, hotspot_field(stepper, words, layout->constants));
    stepper->method = (struct hotspot_method){ hash_word(hash_word(hash, constant_part), shape),
                                               constant_part + layout->const_method_bytes, size };
    return 1;
}

// A slot that holds an address in the frame. From JDK 22 that is in words from the frame pointer.
walk_inline u64 hotspot_frame_address(struct hotspot_stepper *stepper, struct walk_port *port,
                                      u64 fp, s64 slot)
{
    u64 value = hotspot_slot(stepper, port, fp + (u64)slot * sizeof(u64));
    return (s64)value < 0 ? fp + value * sizeof(u64) : value;
}

// For a native method, whose callee need not have kept the frame pointer. The last fixed slot
// points to itself, or past the one monitor that such a method can have.
walk_shared u64 hotspot_find_fp(struct hotspot_stepper *stepper, struct walk_port *port, u64 sp,
                                u64 fixed_slots)
{
    for (u32 i = 0; i < HOTSPOT_FP_SEARCH_WORDS && stepper && port; i++) {
        u64 slot = sp + i * sizeof(u64), fp = slot + fixed_slots * sizeof(u64);
        u64 value = hotspot_slot(stepper, port, slot);
        value += (fp + value * (sizeof(u64) - 1)) & (u64)((s64)value >> 63);
        if (!((slot - value) & ~(u64)HOTSPOT_MONITOR_BYTES))
            return fp;
    }
    return 0;
}

// `bcp` is what may be a later bytecode pointer than the frame's.
walk_inline void hotspot_leave_interpreted(struct hotspot_stepper *stepper, struct walk_port *port,
                                           const struct hotspot_config *config, u64 fp, u64 bcp,
                                           struct jit_step *out)
{
    u64 method = hotspot_slot(stepper, port, fp + (u64)HOTSPOT_METHOD_SLOT * sizeof(u64));
    if (!hotspot_read_method(stepper, port, config, method))
        return;
    const struct hotspot_method *code = &stepper->method;
    if (bcp - code->bytecodes >= code->size)
        bcp = hotspot_slot(stepper, port, fp - (config->fixed_slots - 1U) * sizeof(u64));
    // A native method has no bytecodes.
    if (code->size ? bcp - code->bytecodes >= code->size : bcp && bcp != code->bytecodes)
        return;
    hotspot_name_frame(out, HOTSPOT_INTERPRETED, method, code->cookie,
                       code->size ? (s64)(bcp - code->bytecodes) : -1);
    hotspot_leave_frame(stepper, port, out, fp + 16);
    // The frame's locals lie in what was its caller's, and may have stretched that.
    out->sp = hotspot_slot(stepper, port, fp + (u64)HOTSPOT_SENDER_SP_SLOT * sizeof(u64));
    if (stepper->frozen.end)
        out->sp = fp + out->sp * sizeof(u64);
    // On arm64 the frame begins in the room that an interpreted caller has left for operands.
    if (PROCESSOR_IS_ARM64 && fp + 16 - out->sp < HOTSPOT_FRAME_LIMIT &&
        !hotspot_in_compiled_code(stepper, out->pc))
        out->sp = fp + 16;
    if (out->sp - fp > HOTSPOT_FRAME_LIMIT)
        out->verdict = JIT_BROKEN;
    stepper->callee = CALLEE_METHOD;
}

walk_inline void hotspot_step_interpreted(struct hotspot_stepper *stepper, struct walk_port *port,
                                          const struct hotspot_config *config,
                                          const struct native_walk *walk,
                                          enum hotspot_callee callee, struct jit_step *out)
{
    u64 sp = walk->registers.general[REGISTER_SP], fp = hotspot_fp(walk);
    hotspot_name_frame(out, HOTSPOT_TRANSITION, 1, 0, 0);
    // Deoptimisation calls from such a stub, above frames that it has yet to fill.
    if (callee == CALLEE_STUB_WITH_FRAME)
        return;
    if (fp)
        out->flags = JIT_USED_FP;
    else
        fp = hotspot_find_fp(stepper, port, sp, config->fixed_slots);

    // A frame has its stack pointer in a slot for as long as it calls a method.
    bool is_whole = fp - sp - config->fixed_slots * sizeof(u64) < HOTSPOT_FRAME_LIMIT;
    u64 call_sp = is_whole && callee != CALLEE_METHOD
                      ? hotspot_frame_address(stepper, port, fp, HOTSPOT_LAST_SP_SLOT)
                      : 0;
    if (walk->interrupted && hotspot_code_has_just_linked(&stepper->code))
        return;
    enum hotspot_transition transition = TRANSITION_NONE;
    if (walk->interrupted && (call_sp || !is_whole))
        transition = hotspot_step_in_transition(stepper, port, config, walk, out);
    if (transition == TRANSITION_STEPPED) {
        stepper->callee = CALLEE_METHOD;
        return;
    }
    bool is_elsewhere = call_sp && hotspot_call_is_elsewhere(call_sp, sp);
    if (!is_whole || (is_elsewhere && transition == TRANSITION_NONE))
        return;
    u64 bcp = walk->interrupted ? walk->registers.general[HOTSPOT_BCP_REGISTER] : 0;
    hotspot_leave_interpreted(stepper, port, config, fp, bcp, out);
}

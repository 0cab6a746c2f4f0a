// One step of the native walk: from a frame and its rule to the caller's frame.
#pragma once

#include "walk/native_frame.h"
#include "walk/port.h"

// Reads the word at `address` into a register, or marks the register unknown.
walk_inline void native_restore(struct native_walk *walk, struct walk_port *port, u32 number,
                                u64 address)
{
    if (port_read_word(port, address, &walk->registers.general[number]))
        walk->known |= 1U << number;
    else
        walk->known &= ~(1U << number);
}

walk_inline enum native_status native_leave_signal(struct native_walk *walk, struct walk_port *port)
{
    u64 context = walk->registers.general[REGISTER_SP] + SIGNAL_CONTEXT_OFFSET;
    if (!port_read(port, context, walk->signal_context, sizeof(walk->signal_context)))
        return NATIVE_UNREADABLE;
    for (u32 number = 0; number < REGISTER_COUNT; number++)
        walk->registers.general[number] = walk->signal_context[signal_context_index(number)];
    walk->registers.pc = walk->signal_context[REGISTER_COUNT];
    walk->known = ALL_REGISTERS;
    walk->interrupted = 1;
    return NATIVE_MORE;
}

walk_inline enum native_status native_find_cfa(const struct native_walk *walk,
                                               struct walk_port *port,
                                               const struct unwind_rule *rule, u64 *cfa)
{
    u32 number = rule->kind == RULE_PLT ? REGISTER_SP : rule->cfa_register % REGISTER_COUNT;
    if (!(walk->known >> number & 1))
        return NATIVE_NO_RULE;
    *cfa = walk->registers.general[number];
    if (rule->kind == RULE_INDEXED)
        *cfa = walk->registers.general[REGISTER_SP] + *cfa * sizeof(u64);
    *cfa += (u64)(s64)rule->cfa_offset;
    if (rule->kind == RULE_PLT)
        *cfa += rule_plt_addend(rule, walk->registers.pc);
    if (rule->kind == RULE_DEREF || rule->kind == RULE_INDEXED) {
        if (!port_read_word(port, *cfa, cfa))
            return NATIVE_UNREADABLE;
        *cfa += (u64)(s64)rule->cfa_addend;
    }
    return NATIVE_MORE;
}

// For a copy of the stack without the red zone. An epilogue's rule still points at the slot of a
// register that has been popped: that slot is in the red zone, and the register has its value.
walk_inline void native_skip_popped_registers(const struct native_walk *walk,
                                              struct unwind_rule *rule)
{
    if (rule->kind != RULE_OFFSET || rule->flags & RULE_SAVED_FROM_FP)
        return;
    const u64 *general = walk->registers.general;
    u64 cfa = general[rule->cfa_register % REGISTER_COUNT] + (u64)(s64)rule->cfa_offset;
    s64 frame_size = (s64)(cfa - general[REGISTER_SP]);
    if (frame_size + rule->fp_offset < 0)
        rule->flags &= ~RULE_FP_SAVED;
    if (frame_size + rule->base_offset < 0)
        rule->flags &= ~RULE_BASE_SAVED;
}

// Changes `rule`. After anything but NATIVE_MORE the walk cannot go on.
walk_inline enum native_status native_walk_step(struct native_walk *walk, struct walk_port *port,
                                                struct unwind_rule *rule)
{
    if (rule->kind == RULE_NONE)
        return NATIVE_NO_RULE;
    if (rule->kind == RULE_ROOT)
        return NATIVE_ROOT;
    if (rule->flags & RULE_AFTER_CLONE && walk->interrupted &&
        !walk->registers.general[REGISTER_RESULT])
        return NATIVE_ROOT;
    if (rule->kind == RULE_SIGNAL)
        return native_leave_signal(walk, port);

    rule_expand(rule);
    u64 cfa = 0;
    enum native_status status = native_find_cfa(walk, port, rule, &cfa);
    if (status != NATIVE_MORE)
        return status;

    u64 *general = walk->registers.general;
    if (rule->flags & RULE_RETURN_IN_REGISTER) {
        u32 number = (u16)rule->return_offset % REGISTER_COUNT;
        if (!(walk->known >> number & 1))
            return NATIVE_NO_RULE;
        walk->registers.pc = general[number];
        walk->known &= ~(1U << number); // The call has overwritten the caller's value.
    } else if (cfa <= general[REGISTER_SP] && !(rule->flags & RULE_OTHER_STACK)) {
        return NATIVE_BAD_FRAME;
    } else if (!port_read_word(port, cfa + (u64)(s64)rule->return_offset, &walk->registers.pc)) {
        return NATIVE_UNREADABLE;
    }
    walk->registers.pc = return_address_of(&walk->registers, walk->registers.pc);

    u64 base = rule->flags & RULE_SAVED_FROM_FP ? general[REGISTER_FP] : cfa;
    bool is_in_chain =
        HAS_LINK_REGISTER && rule->flags & RULE_FP_SAVED &&
        (!general[REGISTER_FP] || general[REGISTER_FP] == base + (u64)(s64)rule->fp_offset);
    // A rule at a call can only name a scratch register if the callee leaves it alone, as the
    // helpers of OpenSSL's AES-GCM do. A callee without a frame has had nowhere to save any other.
    if (!rule_is_frameless(rule))
        walk->known &= 1U << REGISTER_SP | 1U << REGISTER_FP | 1U << REGISTER_BASE |
                       (walk->interrupted ? SCRATCH_REGISTERS : 0);
    if (HAS_LINK_REGISTER) // The call has overwritten it.
        walk->known &= ~(1U << REGISTER_LINK % REGISTER_COUNT);
    if (rule->flags & RULE_FP_LOST)
        walk->known &= ~(1U << REGISTER_FP);
    if (rule->flags & RULE_BASE_LOST)
        walk->known &= ~(1U << REGISTER_BASE);
    if (rule->flags & RULE_FP_SAVED)
        native_restore(walk, port, REGISTER_FP, base + (u64)(s64)rule->fp_offset);
    if (rule->flags & RULE_BASE_SAVED)
        native_restore(walk, port, REGISTER_BASE, base + (u64)(s64)rule->base_offset);
    if (HAS_LINK_REGISTER && rule->flags & RULE_INJECTED_CALL)
        native_restore(walk, port, REGISTER_LINK % REGISTER_COUNT, cfa - 16);
    general[REGISTER_SP] = cfa;
    walk->interrupted = (rule->flags & RULE_INJECTED_CALL) != 0;
    if (walk->registers.pc)
        return NATIVE_MORE;
    // So an entry point hands over without a call, as musl's does. Zeros that are not the end of
    // the chain of frame pointers prove nothing.
    return is_in_chain && !general[REGISTER_FP] ? NATIVE_ROOT : NATIVE_BAD_FRAME;
}

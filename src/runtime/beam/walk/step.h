// BEAM's part in the native walk: see walk/jit_step.h.
#pragma once

#include "runtime/beam/walk/code.h"

enum {
    BEAM_SCAN_WORDS = 16,        // In one call.
    BEAM_FRAME_WORDS = 1024 + 8, // All Y registers, and what a fragment pushes.
    BEAM_FRAGMENT_WORDS = 4,
    BEAM_SECTION_BYTES = 128,
    BEAM_HELPER_BYTES = 32,
    BEAM_LOOP_ALIGNMENT = 64,
    BEAM_LEAST_ADDRESS = 1 << 16,
};

// The two ways back from the thread's stack: "mov %rbp, %rsp", and "mov stack_top(%r13), %rsp".
enum { BEAM_RETURN_BY_FP = 0xec8948, BEAM_RETURN_BY_PROCESS = 0x658b49 };

walk_inline void beam_steps_begin(struct beam_stepper *stepper, struct walk_port *port,
                                  const struct beam_config *config)
{
    if (stepper->moment == stepper->common.moment)
        return;
    stepper->moment = stepper->common.moment;
    stepper->dirty_sp = stepper->scanned = 0;
    beam_find_process(stepper, port, config);
}

// 0 if it is none, 1 for a NIF or a BIF, 2 for the VM's work.
walk_inline u32 beam_dirty_call(const struct beam_config *config, u64 pc)
{
    u64 offset = pc - config->dirty_start;
    for (u32 i = 0; offset && i < BEAM_DIRTY_CALL_LIMIT; i++) {
        if (config->dirty_returns[i] == offset)
            return 1 + i % 2;
    }
    return 0;
}

walk_inline bool beam_is_shared_code(const struct beam_config *config, u64 address)
{
    return address - config->loop_start + BEAM_SHARED_CODE_REACH < 2 * BEAM_SHARED_CODE_REACH;
}

// Few words of a thread's stack return to generated code, and a step knows them by their place.
walk_inline enum return_fit beam_may_return_to(const struct beam_stepper *stepper,
                                               const struct beam_config *config, u64 word)
{
    if (!stepper->is_moving && beam_in_heap(stepper, word))
        return RETURN_IS_FOREIGN_FP;
    if (word && word == stepper->call_return)
        return RETURN_WITH_FOREIGN_FP;
    return beam_is_shared_code(config, word) || beam_dirty_call(config, word) ? RETURN_ALWAYS
                                                                              : RETURN_NEVER;
}

walk_inline void beam_name_stub(struct jit_step *out, enum beam_frame kind)
{
    out->code = (struct managed_frame){ .id = 1, .flags = (u16)kind };
}

walk_inline void beam_go_to(struct jit_step *out, u64 pc, u64 sp, u32 flags)
{
    out->pc = pc;
    out->sp = sp;
    out->flags |= flags;
    out->verdict = JIT_TO_OWN;
}

// To the C function that runs the scheduler.
walk_shared int beam_leave_process(struct beam_stepper *stepper, struct walk_port *port,
                                   const struct beam_config *config, struct jit_step *out)
{
    if (!stepper || !port || !config || !out)
        return 0;
    out->verdict = JIT_TO_NATIVE;
    out->flags |= JIT_CALLER_ON_OTHER_STACK;
    if (stepper->dirty_sp) {
        // As if it had been interrupted within its call, so that it is not taken for new.
        out->pc = stepper->dirty_pc - 1;
        out->sp = stepper->dirty_sp;
        out->fp = out->sp + config->dirty_height;
        out->flags |= JIT_CALLER_INTERRUPTED;
        return 0;
    }
    // The loop has rounded its stack pointer down.
    u64 slot = stepper->runtime_sp + config->loop_frame_size;
    out->pc = config->scheduler_return;
    for (u32 i = 0; i < BEAM_LOOP_ALIGNMENT; i += sizeof(u64)) {
        if (beam_slot(stepper, port, slot + i) == out->pc) {
            out->sp = slot + i + sizeof(u64);
            out->fp = out->sp + config->scheduler_height;
            return 0;
        }
    }
    out->verdict = JIT_BROKEN;
    return 0;
}

// The next step yields the gap.
walk_inline void beam_lose_frames(struct jit_step *out, const struct beam_stepper *stepper,
                                  const struct beam_config *config)
{
    beam_go_to(out, config->normal_exit, stepper->runtime_sp,
               JIT_CALLER_ON_OTHER_STACK | JIT_CALLER_LACKS_FP);
}

// With +JPperf, each frame also holds a pointer to the next.
walk_inline bool beam_is_frame_link(const struct beam_stepper *stepper, u64 slot, u64 word)
{
    return word - slot <= BEAM_FRAME_WORDS * sizeof(u64) && beam_in_heap(stepper, word);
}

// Every term has a tag in its two low bits, and return addresses are aligned so that they have
// none. Only a call of a fragment that never looks at the stack is not aligned.
walk_shared int beam_find_caller(struct beam_stepper *stepper, struct walk_port *port,
                                 const struct beam_config *config, u64 sp, struct jit_step *out)
{
    if (!stepper || !port || !config || !out)
        return 0;
    u64 end = stepper->heap_start + stepper->heap_size;
    for (u32 i = 0; i < BEAM_SCAN_WORDS; i++) {
        u64 slot = sp + stepper->scanned;
        if (slot >= end || !port_read_word(port, slot, &stepper->word))
            return 0;
        u64 word = stepper->word;
        stepper->scanned += sizeof(u64);
        out->pc = word;
        out->sp = slot + sizeof(u64);
        if (word % 4 == 0 && word >= BEAM_LEAST_ADDRESS && !beam_is_frame_link(stepper, slot, word))
            return 1;
    }
    out->verdict = stepper->scanned < BEAM_FRAME_WORDS * sizeof(u64) ? JIT_AGAIN : JIT_BROKEN;
    return 0;
}

walk_shared int beam_find_fragment_caller(struct beam_stepper *stepper, struct walk_port *port,
                                          u64 sp, struct jit_step *out)
{
    if (!stepper || !port || !out)
        return 0;
    for (u32 i = 0; i < BEAM_FRAGMENT_WORDS && beam_in_heap(stepper, sp + sizeof(u64)); i++) {
        u64 word = beam_slot(stepper, port, sp);
        sp += sizeof(u64);
        if (word < BEAM_LEAST_ADDRESS || beam_is_frame_link(stepper, sp - sizeof(u64), word))
            continue;
        if (word % 4 == 0)
            return 0;
        // "call distance", or "call *distance(%rip)".
        u64 code = beam_read(stepper, port, word - sizeof(u64));
        if ((u8)(code >> 24) == 0xe8 || (u16)(code >> 16) == 0x15ff) {
            out->pc = word;
            out->sp = sp;
            return 1;
        }
    }
    return 0;
}

walk_inline void beam_step_in_process(struct beam_stepper *stepper, struct walk_port *port,
                                      const struct beam_config *config,
                                      const struct native_walk *walk, struct jit_step *out)
{
    u64 pc = walk->registers.pc, sp = walk->registers.general[REGISTER_SP];
    u64 end = stepper->heap_start + stepper->heap_size;
    beam_name_stub(out, BEAM_FRAGMENT);
    beam_name_code(stepper, port, config, native_walk_frame(walk).address, &out->code);
    if (!stepper->scanned && out->code.flags == BEAM_FRAGMENT &&
        beam_find_fragment_caller(stepper, port, sp, out)) {
        beam_go_to(out, out->pc, out->sp, JIT_CALLER_LACKS_FP);
        return;
    }
    if (!stepper->scanned && (pc == config->trace_returns[0] || pc == config->trace_returns[1]))
        stepper->scanned = sizeof(u64);

    bool has_caller = beam_find_caller(stepper, port, config, sp, out);
    if (out->verdict == JIT_AGAIN)
        return;
    stepper->scanned = 0;
    bool is_outermost = has_caller && out->pc == config->normal_exit;
    if (sp == end || (is_outermost && (out->sp == end || stepper->is_moving)))
        beam_leave_process(stepper, port, config, out);
    else if (has_caller && out->sp < end)
        beam_go_to(out, out->pc, out->sp, JIT_CALLER_LACKS_FP);
    else
        beam_lose_frames(out, stepper, config);
}

// Only the way back tells where the stack pointer of the process has been put.
walk_shared int beam_returns_by_fp(struct beam_stepper *stepper, struct walk_port *port, u64 pc)
{
    if (!stepper || !port || !port_read(port, pc, &stepper->copy, BEAM_SECTION_BYTES))
        return 0;
    u32 code = 0;
    for (u32 i = 0; i < BEAM_SECTION_BYTES; i++) {
        code = code >> 8 | (u32)stepper->copy.bytes[i] << 16;
        if (code == BEAM_RETURN_BY_FP || code == BEAM_RETURN_BY_PROCESS)
            return code == BEAM_RETURN_BY_FP;
    }
    return 0;
}

walk_inline void beam_name_native(struct beam_stepper *stepper, struct walk_port *port,
                                  struct jit_step *out)
{
    const u64 *words = stepper->copy.words; // Module, function and arity.
    if (port_read(port, stepper->current_function, &stepper->copy, 3 * sizeof(u64)) &&
        beam_is_atom(words[0]) && beam_is_atom(words[1]))
        out->code =
            (struct managed_frame){ words[0], words[1], (u8)words[2], .flags = BEAM_NATIVE };
}

// From the thread's stack to the process's. The next step is at the same instruction.
walk_inline void beam_step_from_c(struct beam_stepper *stepper, struct walk_port *port,
                                  const struct beam_config *config, const struct native_walk *walk,
                                  struct jit_step *out)
{
    u64 pc = walk->registers.pc, sp = stepper->stack_top;
    if (pc - config->loop_start < config->loop_size || !stepper->process) {
        beam_name_stub(out, BEAM_SCHEDULER);
        beam_leave_process(stepper, port, config, out);
        return;
    }
    beam_name_stub(out, BEAM_FRAGMENT);
    // Until a NIF has begun, the process's current function is an earlier one.
    if ((pc == config->native_returns[0] && stepper->nif) || pc == config->native_returns[1]) {
        beam_name_native(stepper, port, out);
    } else if (beam_returns_by_fp(stepper, port, pc)) {
        sp = native_walk_knows(walk, REGISTER_FP) ? walk->registers.general[REGISTER_FP] : 0;
        out->flags = JIT_USED_FP;
    }
    if (beam_in_heap(stepper, sp))
        beam_go_to(out, pc, sp,
                   JIT_CALLER_ON_OTHER_STACK | JIT_CALLER_LACKS_FP |
                       (walk->interrupted ? JIT_CALLER_INTERRUPTED : 0));
    else
        beam_lose_frames(out, stepper, config);
}

// The frames of the process are put just inside that of the dirty scheduler's loop.
walk_inline void beam_step_from_dirty(struct beam_stepper *stepper, struct walk_port *port,
                                      const struct beam_config *config,
                                      const struct native_walk *walk, struct jit_step *out)
{
    u32 call = walk->interrupted ? 0 : beam_dirty_call(config, walk->registers.pc);
    if (!call || !beam_in_heap(stepper, stepper->stack_top))
        return;
    stepper->dirty_pc = walk->registers.pc;
    stepper->dirty_sp = walk->registers.general[REGISTER_SP];
    beam_name_stub(out, BEAM_FRAGMENT);
    if (call == 1)
        beam_name_native(stepper, port, out);
    beam_go_to(out, call == 1 ? config->native_returns[0] : stepper->instruction,
               stepper->stack_top, JIT_CALLER_ON_OTHER_STACK | JIT_CALLER_LACKS_FP);
}

walk_inline void beam_step(struct beam_stepper *stepper, struct walk_port *port,
                           const struct beam_config *config, const struct native_walk *walk,
                           enum jit_origin origin, struct jit_step *out)
{
    u64 pc = walk->registers.pc, sp = walk->registers.general[REGISTER_SP];
    if (sp == stepper->runtime_sp && pc == config->normal_exit && !walk->interrupted) {
        out->code.kind = MANAGED_MISSING;
        beam_leave_process(stepper, port, config, out);
    } else if (sp == stepper->runtime_sp) {
        beam_step_from_c(stepper, port, config, walk, out);
    } else if (stepper->runtime_sp - sp <= BEAM_HELPER_BYTES &&
               (beam_is_shared_code(config, pc) ||
                (walk->interrupted && stepper->runtime_sp - sp == CALL_PUSH_SIZE))) {
        // A fragment that is called as C is, or a module's jump to one.
        beam_name_stub(out, BEAM_FRAGMENT);
        beam_go_to(out, stepper->call_return, stepper->runtime_sp, JIT_CALLER_LACKS_FP);
    } else if (beam_in_heap(stepper, sp) && (origin == JIT_FROM_OWN || !stepper->is_moving)) {
        beam_step_in_process(stepper, port, config, walk, out);
    } else {
        beam_step_from_dirty(stepper, port, config, walk, out);
    }
}

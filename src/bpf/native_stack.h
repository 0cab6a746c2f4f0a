// The loop of the native walk.
#pragma once

#include "bpf/native_rules.h"
#include "bpf/probe_traps.h"
#include "bpf/task.h"
#include "walk/native.h"

// Without a branch for the verifier to follow.
walk_inline void note_runtime_code(struct scratch *scratch, u64 address)
{
    u64 within = (address - scratch->text_end) & ~(address - scratch->text_start);
    opaque(within);
    scratch->in_runtime |= within >> 63;
}

// Takes a run of frames whose rules are plain, as long as the caches have those and their words.
// That is nearly all of them. Returns 1 for a full run.
__noinline int walk_plain_frames(u32 cpu)
{
    enum { RUN = 8 };

    struct scratch *scratch = scratch_of(cpu);
    struct native_frame *slot = scratch ? payload_room(scratch, RUN * sizeof(*slot)) : NULL;
    if (!slot || !plain_step_may_follow(&scratch->native) ||
        scratch->sample.native_count + RUN > scratch->frame_limit)
        return 0;
    struct native_walk *walk = &scratch->native;
    u64 tables = tables_identity(scratch) | CACHED_PLAIN;
    u32 count = 0;
#pragma nounroll
    for (; count < RUN; count++) {
        struct native_frame frame = { walk->registers.pc - 1,
                                      walk->registers.general[REGISTER_SP] };
        const struct cached_rule *cached = cached_rule_for(scratch, frame.address, 0);
        u64 cfa = plain_step_cfa(walk, &cached->rule);
        u64 misses = (cached->address ^ frame.address) | (cached->tables ^ tables) |
                     port_lacks_words(&scratch->port, cfa - PLAIN_REACH, cfa);
        opaque(misses);
        if (misses || !plain_step(walk, &scratch->port, &cached->rule, cfa))
            break;
        slot[count] = frame;
        note_runtime_code(scratch, frame.address);
    }
    scratch->payload_size += count * sizeof(*slot);
    scratch->sample.native_count += count;
    return count == RUN;
}

// Returns 1 to go on. Where the tables fall short, the status stays NATIVE_MORE.
walk_inline int walk_native_frame(u32 cpu)
{
    struct scratch *scratch = scratch_of(cpu);
    if (!scratch)
        return 0;
    struct native_frame frame = native_walk_frame(&scratch->native);
    struct native_frame *slot = payload_room(scratch, sizeof(*slot));
    if (!slot || scratch->sample.native_count >= scratch->frame_limit) {
        scratch->sample.native_status = NATIVE_TOO_DEEP;
        return 0;
    }
    if (!find_rule(scratch, cpu, frame.address))
        return 0;
    if (has_steppers() && scratch->rule.flags & RULE_JIT_FRAME && leave_to_jit(scratch))
        return 0;

    *slot = frame;
    scratch->payload_size += sizeof(*slot);
    scratch->sample.native_count++;
    note_runtime_code(scratch, frame.address);

    enum native_status status = native_walk_step(&scratch->native, &scratch->port, &scratch->rule);
    scratch->sample.native_status = status;
    return status == NATIVE_MORE;
}

static long native_iteration(u32 index, u32 *cpu)
{
    return !walk_plain_frames(*cpu) && !walk_native_frame(*cpu);
}

walk_inline void start_native_walk(struct native_walk *walk, struct task_struct *task)
{
    saved_walk_registers(saved_registers_of(task), &walk->registers);
    if (HAS_LINK_REGISTER)
        registers_set_stack_top(&walk->registers, BPF_CORE_READ(task, mm, start_stack));
    walk->known = ALL_REGISTERS;
    walk->interrupted = 1;
}

walk_inline void begin_native_stack(struct scratch *scratch, struct task_struct *task)
{
    start_native_walk(&scratch->native, task);
    if (settings.has_calls)
        undo_probe_trap(&scratch->native.registers, task);
    scratch->user_sp = scratch->native.registers.general[REGISTER_SP];
    scratch->vm_register = scratch->native.registers.general[REGISTER_VM_PC];
    scratch->sample.native_status = NATIVE_MORE;
}

walk_inline void loop_over_native_frames(u32 cpu)
{
    bpf_loop(INTERPRETER_FRAME_LIMIT + 1, native_iteration, &cpu, 0);
}

// For a program with several callers of it, so that the verifier checks it once.
__noinline int walk_native_frames(u32 cpu)
{
    if (has_steppers())
        loop_over_native_frames(cpu);
    return 0;
}

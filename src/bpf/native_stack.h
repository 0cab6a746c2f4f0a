// The loop of the native walk, and the look-up of rules in the shared tables.
#pragma once

#include "bpf/generated_rules.h"
#include "bpf/probe_traps.h"
#include "bpf/task.h"
#include "walk/native.h"

// The halves of a binary search, without a branch for the verifier to follow.
walk_inline u32 half_if_at_most(u32 half, u64 value, u64 bound)
{
    u64 above = bound - value;
    opaque(above);
    return half & (u32) ~((s64)above >> 63);
}

// The directory word of the granule that holds `address`, a DIRECTORY_ value, or 0 if it is
// missing.
__noinline int find_granule(u32 first, u32 count, u64 address)
{
    enum { WORDS = sizeof(struct kernel_mapping) / sizeof(u32) };

    struct shared_tables *tables = shared_tables();
    if (!tables || !count)
        return 0;
    for (u32 round = 0; round < 11 && count > 1; round++) {
        u32 half = count / 2;
        const struct kernel_mapping *middle = pool_at(tables, first + half * WORDS);
        first += half_if_at_most(half, middle->start, address) * WORDS;
        count -= half;
    }
    const struct kernel_mapping *mapping = pool_at(tables, first);
    u64 granule = (address - mapping->start) >> GRANULE_BITS;
    if (granule >= mapping->granules)
        return 0;
    if (mapping->directory < POOL_FIRST_WORD)
        return (int)mapping->directory;
    return *(int *)pool_at(tables, mapping->directory + (u32)granule);
}

// Where the rule is in the pool.
__noinline int find_rule_word(u32 granule, u32 offset)
{
    struct shared_tables *tables = shared_tables();
    if (!tables)
        return 0;
    u32 count = *(u32 *)pool_at(tables, granule);
    u32 rules = *(u32 *)pool_at(tables, granule + 1);
    u32 first = granule + 2;
    for (u32 round = 0; round < GRANULE_BITS && count > 1; round++) {
        u32 half = count / 2;
        first += half_if_at_most(half, *(u32 *)pool_at(tables, first + half) >> 16, offset);
        count -= half;
    }
    u32 index = *(u32 *)pool_at(tables, first) & 0xffff;
    return (int)(rules + index * (sizeof(struct unwind_rule) / sizeof(u32)));
}

walk_inline u64 tables_identity(const struct scratch *scratch)
{
    return (u64)scratch->process.epoch << 32 | scratch->process.mappings;
}

walk_inline struct cached_rule *cached_rule_for(struct scratch *scratch, u64 address)
{
    return &scratch->rule_cache[(address ^ address >> 10) % RULE_CACHE_SLOTS];
}

// Ends the native walk's turn, unless the process's JITs have refused this frame.
walk_inline bool leave_to_jit(struct scratch *scratch)
{
    struct step_turns *steps = &scratch->steps;
    steps->are_due = steps->slots && steps->declined_at != scratch->sample.native_count;
    return steps->are_due;
}

// Sets scratch->rule. Returns 0 if the tables do not cover the address yet, or a JIT is to step.
__noinline int find_rule_in_tables(u32 cpu, u64 address)
{
    struct scratch *scratch = scratch_of(cpu);
    struct shared_tables *tables = shared_tables();
    if (!scratch || !tables)
        return 0;

    u32 granule = find_granule(scratch->process.mappings, scratch->process.mapping_count, address);
    if (!granule)
        return 0;
    if (granule == DIRECTORY_GENERATED_CODE) {
        if (has_steppers() && leave_to_jit(scratch))
            return 0;
        return has_generated_walker() ? find_generated_rule(cpu) : 0;
    }
    // The pool starts with zeros, which are RULE_NONE.
    u32 word = granule == DIRECTORY_NO_RULES ? 0 : find_rule_word(granule, address % GRANULE_BYTES);
    scratch->rule = *(const struct unwind_rule *)pool_at(tables, word);
    *cached_rule_for(scratch, address) =
        (struct cached_rule){ address, tables_identity(scratch), scratch->rule };
    return 1;
}

walk_inline bool find_rule(struct scratch *scratch, u32 cpu, u64 address)
{
    const struct cached_rule *cached = cached_rule_for(scratch, address);
    if (cached->address != address || cached->tables != tables_identity(scratch))
        return find_rule_in_tables(cpu, address) != 0;
    scratch->rule = cached->rule;
    return true;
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
    if (frame.address - scratch->text_start < scratch->text_end - scratch->text_start)
        scratch->in_runtime = 1;

    enum native_status status = native_walk_step(&scratch->native, &scratch->port, &scratch->rule);
    scratch->sample.native_status = status;
    return status == NATIVE_MORE;
}

static long native_iteration(u32 index, u32 *cpu)
{
    return !walk_native_frame(*cpu);
}

walk_inline void start_native_walk(struct native_walk *walk, struct task_struct *task)
{
    saved_walk_registers(saved_registers_of(task), &walk->registers);
    registers_set_stack_top(&walk->registers, task->mm->start_stack);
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

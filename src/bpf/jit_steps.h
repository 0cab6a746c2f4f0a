// The loop of a JIT's steps, which takes turns with that of the native walk. bpf/runtimes.h has one
// for each such runtime.
#pragma once

#include "bpf/managed_stack.h"
#include "bpf/native_stack.h"

enum {
    STEP_LOOP_LIMIT = STACK_COPY_LIMIT / sizeof(u64) + 8 * GUESS_LIMIT,
    ROUND_LIMIT = MANAGED_FRAME_LIMIT,
};

walk_inline void *stepper_of(struct jit_scratch *jit, u32 runtime)
{
    return &jit->steppers[__builtin_popcount(JIT_RUNTIMES & ((1U << runtime) - 1))];
}

// Its name must be read while the code is there, and its process too.
walk_inline void note_stepped_code(struct scratch *scratch, struct shared_tables *tables,
                                   const struct managed_frame *code)
{
    if (code->id && is_new_code(scratch, tables, code))
        scratch->wake_reader = 1;
}

// True to go on.
walk_inline bool keep_step(struct scratch *scratch, struct shared_tables *tables,
                           struct jit_scratch *jit, u32 runtime)
{
    const struct jit_step *step = &jit->search.found.step;
    struct sample_record *sample = &scratch->sample;
    if (step->verdict == JIT_NOT_MINE)
        return false;
    if (step->verdict == JIT_IN_COPY) {
        scratch->native.registers.pc = step->pc;
        scratch->steps.declined_at = ~0U;
        return false;
    }
    struct stepped_record *record = payload_room(scratch, sizeof(*record));
    if (!record || sample->step_count >= MANAGED_FRAME_LIMIT) {
        sample->native_status = NATIVE_TOO_DEEP;
        return false;
    }
    *record = (struct stepped_record){ native_walk_frame(&scratch->native), step->code };
    record->frame.sp |= (u64)runtime << STEPPED_RUNTIME_SHIFT;
    scratch->payload_size += sizeof(*record);
    sample->native_count++;
    sample->step_count++;
    note_stepped_code(scratch, tables, &step->code);

    jit->search.origin = JIT_FROM_OWN;
    sample->native_status = jit_step_apply(&scratch->native, step);
    return sample->native_status == NATIVE_MORE && step->verdict == JIT_TO_OWN;
}

walk_inline void send_guess(struct scratch *scratch, struct jit_scratch *jit, u32 runtime)
{
    struct guess_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
    if (!record)
        return;
    record->header = scratch->sample.header;
    record->header.kind = RECORD_GUESS;
    record->guess = jit->search.found;
    record->guess.runtime = runtime;
    bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

// Defines NAME_step_in_kernel(cpu) over the three functions of walk/jit_step.h. The true walk and
// the search for guesses share a loop, so that the verifier checks the step once. The step is a
// global function since within a loop's callback the verifier merges few paths.
#define KERNEL_STEPPER(name, id)                                                                \
    _Static_assert(sizeof(struct name##_stepper) <= JIT_STEPPER_BYTES, "fits in its room");     \
                                                                                                \
    __noinline int name##_take_step(u32 cpu)                                                    \
    {                                                                                           \
        if (!has_walker(id))                                                                    \
            return 1;                                                                           \
        struct scratch *scratch = scratch_of(cpu);                                              \
        struct jit_scratch *jit = jit_scratch_of(cpu);                                          \
        struct shared_tables *tables = shared_tables();                                         \
        if (!scratch || !jit || !tables)                                                        \
            return 1;                                                                           \
        struct guess_search *search = &jit->search;                                             \
        const void *own = config_of(scratch, tables)->own;                                      \
        bool is_next_guess = jit->is_guessing && search->found.step.verdict != JIT_AGAIN;       \
        if (is_next_guess && guess_needs_word(search)) {                                        \
            if (!guess_scan(search, &scratch->port))                                            \
                return 1;                                                                       \
            guess_offer(search, name##_may_return_to(stepper_of(jit, id), own, search->word));  \
            return 0;                                                                           \
        }                                                                                       \
        if (is_next_guess && !ready_guess(cpu))                                                 \
            return 0;                                                                           \
        search->found.step = (struct jit_step){ 0 };                                            \
        name##_step(stepper_of(jit, id), &scratch->port, own, &scratch->native, search->origin, \
                    &search->found.step);                                                       \
        if (search->found.step.verdict == JIT_AGAIN)                                            \
            return 0;                                                                           \
        if (!jit->is_guessing)                                                                  \
            return !keep_step(scratch, tables, jit, id);                                        \
        return keep_guess(cpu, id);                                                             \
    }                                                                                           \
                                                                                                \
    static long name##_step_iteration(u32 index, u32 *cpu)                                      \
    {                                                                                           \
        return name##_take_step(*cpu) != 0;                                                     \
    }                                                                                           \
                                                                                                \
    __noinline int name##_begin_steps(u32 cpu)                                                  \
    {                                                                                           \
        if (!has_walker(id))                                                                    \
            return 0;                                                                           \
        struct scratch *scratch = scratch_of(cpu);                                              \
        struct jit_scratch *jit = jit_scratch_of(cpu);                                          \
        struct shared_tables *tables = shared_tables();                                         \
        if (!scratch || !jit || !tables)                                                        \
            return 0;                                                                           \
        *(struct jit_stepper *)stepper_of(jit, id) = (struct jit_stepper){                      \
            scratch->managed.image_hash | 1,                                                    \
            scratch->sample.header.time_ns,                                                     \
            scratch->sample.thread_pointer,                                                     \
        };                                                                                      \
        name##_steps_begin(stepper_of(jit, id), &scratch->port,                                 \
                           (const void *)config_of(scratch, tables)->own);                      \
        jit->search.found.step.verdict = JIT_NOT_MINE;                                          \
        return 0;                                                                               \
    }                                                                                           \
                                                                                                \
    walk_inline void name##_step_in_kernel(u32 cpu)                                             \
    {                                                                                           \
        name##_begin_steps(cpu);                                                                \
        bpf_loop(STEP_LOOP_LIMIT, name##_step_iteration, &cpu, 0);                              \
    }

__noinline int ready_guess(u32 cpu)
{
    struct scratch *scratch = has_steppers() ? scratch_of(cpu) : NULL;
    struct jit_scratch *jit = scratch ? jit_scratch_of(cpu) : NULL;
    return jit && guess_start(&jit->search, &scratch->native);
}

__noinline int keep_guess(u32 cpu, u32 runtime)
{
    struct scratch *scratch = has_steppers() ? scratch_of(cpu) : NULL;
    struct jit_scratch *jit = scratch ? jit_scratch_of(cpu) : NULL;
    if (jit && guess_finish(&jit->search, &scratch->native))
        send_guess(scratch, jit, runtime);
    return 0;
}

// In bpf/runtimes.h.
walk_inline void dispatch_steps(u32 runtime, u32 cpu);

walk_inline void take_steps(struct scratch *scratch, struct shared_tables *tables, u32 cpu,
                            u32 slot)
{
    scratch->managed.config = config_word(scratch, slot);
    dispatch_steps(config_of(scratch, tables)->runtime, cpu);
}

// Native frames up to one that may be a JIT's, and then that JIT's.
static long walk_round(u32 index, u32 *cpu)
{
    struct scratch *scratch = scratch_of(*cpu);
    struct jit_scratch *jit = jit_scratch_of(*cpu);
    struct shared_tables *tables = shared_tables();
    if (!scratch || !jit || !tables)
        return 1;
    scratch->steps.are_due = 0;
    walk_native_frames(*cpu);
    if (!scratch->steps.are_due)
        return 1;

    scratch->steps.declined_at = scratch->sample.native_count;
    for (u32 slot = 0; slot < PROCESS_RUNTIME_LIMIT; slot++) {
        jit->search.origin = JIT_FROM_NATIVE;
        if (scratch->steps.slots >> slot & 1 &&
            scratch->steps.declined_at == scratch->sample.native_count)
            take_steps(scratch, tables, *cpu, slot);
    }
    return scratch->sample.native_status != NATIVE_MORE;
}

// For the part of the stack that user space has to walk.
__noinline int guess_steps(u32 cpu, u32 slot)
{
    struct scratch *scratch = has_steppers() ? scratch_of(cpu) : NULL;
    struct jit_scratch *jit = scratch ? jit_scratch_of(cpu) : NULL;
    struct shared_tables *tables = shared_tables();
    if (!jit || !tables || !ring_has_room_for_copies())
        return 0;
    u64 sp = scratch->native.registers.general[REGISTER_SP];
    guess_begin(&jit->search, &scratch->native,
                sp + stack_size_from(sp, bpf_get_current_task_btf()),
                scratch->sample.header.time_ns + slot);
    bpf_probe_read_kernel(&jit->resume, sizeof(jit->resume), &scratch->native);
    jit->is_guessing = 1;
    take_steps(scratch, tables, cpu, slot);
    jit->is_guessing = 0;
    bpf_probe_read_kernel(&scratch->native, sizeof(jit->resume), &jit->resume);
    return 0;
}

// Finds the JITs among the process's runtimes. False if it has none that is loaded.
walk_inline bool find_steppers(struct scratch *scratch, struct shared_tables *tables)
{
    scratch->steps = (struct step_turns){ .declined_at = ~0U };
    for (u32 slot = 0; slot < PROCESS_RUNTIME_LIMIT && slot < scratch->process.runtime_count;
         slot++) {
        const struct runtime_config *config = pool_at(tables, config_word(scratch, slot));
        if (!(JIT_RUNTIMES & settings.walkers & 1U << config->runtime % 32))
            continue;
        scratch->steps.slots |= 1U << slot;
    }
    return scratch->steps.slots != 0;
}

// Walks the native stack with the steps of the process's JITs. False if it has none.
walk_inline bool walk_with_steps(struct scratch *scratch, struct shared_tables *tables, u32 cpu)
{
    if (!find_steppers(scratch, tables))
        return false;
    bpf_loop(ROUND_LIMIT, walk_round, &cpu, 0);
    for (u32 slot = 0; slot < PROCESS_RUNTIME_LIMIT; slot++) {
        if (scratch->sample.native_status == NATIVE_MORE && scratch->steps.slots >> slot & 1)
            guess_steps(cpu, slot);
    }

    // A new thread's name must be read while the thread lives.
    u64 *hint = &tables->thread_hints[scratch->sample.tid % THREAD_HINT_SLOTS];
    if (scratch->sample.step_count && !*hint) {
        *hint = scratch->sample.thread_pointer;
        scratch->wake_reader = 1;
    }
    return true;
}

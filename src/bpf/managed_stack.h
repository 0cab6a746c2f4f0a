// The loop of a runtime's walk. bpf/runtimes.h has one for each runtime.
#pragma once

#include "bpf/copy.h"

enum { MANAGED_STEP_LIMIT = 8192 };

walk_inline bool has_walker(u32 runtime)
{
    return has_any_walker(1U << runtime % 32);
}

// Where the config of one of the process's runtimes is in the pool.
walk_inline u32 config_word(const struct scratch *scratch, u32 slot)
{
    return scratch->process.runtimes + slot * (sizeof(struct runtime_config) / sizeof(u32));
}

walk_inline const struct runtime_config *config_of(const struct scratch *scratch,
                                                   struct shared_tables *tables)
{
    return pool_at(tables, scratch->managed.config);
}

walk_inline u64 *hint_of(const struct scratch *scratch, struct shared_tables *tables)
{
    u32 spread = scratch->managed.slot * (THREAD_HINT_SLOTS / PROCESS_RUNTIME_LIMIT);
    return &tables->thread_hints[(scratch->sample.tid + spread) % THREAD_HINT_SLOTS];
}

walk_inline struct memo_set *port_memo(struct walk_port *port, u64 *key)
{
    struct scratch *scratch = (void *)port - __builtin_offsetof(struct scratch, port);
    *key = hash_word(scratch->managed.image_hash, *key);
    return &scratch->memo[*key % MEMO_SETS];
}

walk_inline struct managed_thread thread_to_walk(const struct scratch *scratch,
                                                 struct shared_tables *tables)
{
    const struct sample_record *sample = &scratch->sample;
    return (struct managed_thread){
        .thread_pointer = sample->thread_pointer,
        .hint = *hint_of(scratch, tables),
        .stack_pointer = scratch->user_sp,
        .vm_register = scratch->vm_register,
        .tid = sample->inner_tid,
        .in_runtime = scratch->in_runtime | (sample->native_status != NATIVE_ROOT),
    };
}

// The large table would miss the processor's caches at every frame.
walk_inline u64 *recent_slot(struct scratch *scratch, const struct managed_frame *frame)
{
    return &scratch->recent_code[(frame->id ^ frame->id >> 9) / 8 % RECENT_CODE_SLOTS];
}

walk_inline bool is_new_code(struct scratch *scratch, struct shared_tables *tables,
                             const struct managed_frame *frame)
{
    u64 hash = hash_word(hash_word(scratch->managed.image_hash, frame->id), frame->cookie);
    u64 *recent = recent_slot(scratch, frame);
    if (*recent == hash)
        return false;
    *recent = hash;
    u64 *seen = &tables->seen_code[hash % SEEN_CODE_SLOTS];
    if (*seen == hash)
        return false;
    scratch->managed.retry_hash = *seen == ~hash ? 0 : hash;
    *seen = hash;
    return true;
}

// A page is absent for a moment while the kernel copies it after a fork, or moves it. So code that
// could not all be read is sent once more, with its next sample.
walk_inline void note_read_errors(struct scratch *scratch, struct shared_tables *tables)
{
    u64 hash = scratch->managed.retry_hash;
    if (!scratch->port.read_errors || !hash)
        return;
    *recent_slot(scratch, &scratch->managed.new_code) = 0;
    tables->seen_code[hash % SEEN_CODE_SLOTS] = ~hash;
}

enum kept_frame { KEPT_NO_MORE, KEPT_GO_ON, KEPT_NEW_CODE };

// `frame` is the next in the payload.
walk_inline enum kept_frame keep_frame(struct scratch *scratch, struct shared_tables *tables,
                                       enum managed_step step, const struct managed_frame *frame)
{
    struct managed_loop *loop = &scratch->managed;
    if (step == STEP_DONE)
        loop->is_done = 1;
    if (step != STEP_FRAME)
        return step == STEP_AGAIN ? KEPT_GO_ON : KEPT_NO_MORE;

    bool is_code = frame->kind == MANAGED_CODE;
    loop->code_count += is_code;
    if (loop->code_count > FRAME_LIMIT ||
        scratch->sample.managed_count + scratch->sample.step_count >= MANAGED_FRAME_LIMIT)
        return KEPT_NO_MORE;
    scratch->payload_size += sizeof(*frame);
    scratch->sample.managed_count++;
    if (!is_code || !is_new_code(scratch, tables, frame))
        return KEPT_GO_ON;
    loop->new_code = *frame;
    return KEPT_NEW_CODE;
}

// By the time that user space could look for itself, the code or the whole process may be gone.
// Inlined and without bpf_loop: Linux 6.12 allows 8 frames, and the copy's loop is the eighth.
walk_inline void send_spans(u32 cpu)
{
    struct scratch *scratch = scratch_of(cpu);
    for (u32 i = 0; i < CODE_SPAN_LIMIT && scratch && scratch->spans.count; i++) {
        const struct code_span *span =
            &scratch->spans.items[--scratch->spans.count % CODE_SPAN_LIMIT];
        copy_range(cpu, span->address, span->size);
    }
}

// Defines NAME_walk_in_kernel(cpu) over the three functions of walk/managed.h. Each runtime has
// functions of its own, so that the verifier checks them once, and a step costs no dispatch.
#define KERNEL_WALKER(name, id)                                                                \
    _Static_assert(sizeof(struct name##_walk) <= MANAGED_WALK_BYTES, "fits in a walk's room"); \
                                                                                               \
    __noinline int name##_send_code(u32 cpu)                                                   \
    {                                                                                          \
        if (!has_walker(id))                                                                   \
            return 0;                                                                          \
        struct scratch *scratch = scratch_of(cpu);                                             \
        struct shared_tables *tables = shared_tables();                                        \
        if (!scratch || !tables)                                                               \
            return 0;                                                                          \
        scratch->port.read_errors = 0;                                                         \
        scratch->spans.count = 0;                                                              \
        name##_code_spans(&scratch->port, (const void *)config_of(scratch, tables)->own,       \
                          &scratch->managed.new_code, &scratch->spans);                        \
        send_spans(cpu);                                                                       \
        note_read_errors(scratch, tables);                                                     \
        return 0;                                                                              \
    }                                                                                          \
                                                                                               \
    static long name##_iteration(u32 index, u32 *cpu)                                          \
    {                                                                                          \
        struct scratch *scratch = scratch_of(*cpu);                                            \
        struct shared_tables *tables = shared_tables();                                        \
        struct managed_frame *frame = scratch ? payload_room(scratch, sizeof(*frame)) : NULL;  \
        if (!frame || !tables)                                                                 \
            return 1;                                                                          \
        enum managed_step step =                                                               \
            name##_walk_step((void *)&scratch->walk, &scratch->port,                           \
                             (const void *)config_of(scratch, tables)->own, frame);            \
        enum kept_frame kept = keep_frame(scratch, tables, step, frame);                       \
        if (kept == KEPT_NEW_CODE)                                                             \
            name##_send_code(*cpu);                                                            \
        return kept == KEPT_NO_MORE;                                                           \
    }                                                                                          \
                                                                                               \
    __noinline int name##_walk_in_kernel(u32 cpu)                                              \
    {                                                                                          \
        if (!has_walker(id))                                                                   \
            return 0;                                                                          \
        struct scratch *scratch = scratch_of(cpu);                                             \
        struct shared_tables *tables = shared_tables();                                        \
        if (!scratch || !tables)                                                               \
            return 0;                                                                          \
        struct managed_thread thread = thread_to_walk(scratch, tables);                        \
        name##_walk_begin((void *)&scratch->walk, &scratch->port,                              \
                          (const void *)config_of(scratch, tables)->own, &thread);             \
        bpf_loop(MANAGED_STEP_LIMIT, name##_iteration, &cpu, 0);                               \
        return 0;                                                                              \
    }

// In bpf/runtimes.h.
walk_inline void dispatch_walk(u32 runtime, u32 cpu);

__noinline int walk_managed_stack(u32 cpu, u32 slot)
{
    struct scratch *scratch = scratch_of(cpu);
    struct shared_tables *tables = shared_tables();
    if (!scratch || !tables || slot >= PROCESS_RUNTIME_LIMIT)
        return 0;
    struct managed_loop *loop = &scratch->managed;
    loop->slot = slot;
    loop->config = config_word(scratch, slot);
    loop->code_count = loop->is_done = 0;
    u16 first = scratch->sample.managed_count;
    u32 runtime = config_of(scratch, tables)->runtime;
    if (!has_any_walker(1U << runtime % 32 & ~JIT_RUNTIMES))
        return 0;
    dispatch_walk(runtime, cpu);

    struct managed_outcome outcome = scratch->walk.common.outcome;
    outcome.runtime = runtime;
    outcome.frame_count = scratch->sample.managed_count - first;
    if (!loop->is_done)
        outcome.end = MANAGED_END_TOO_DEEP;
    u64 index = loop->slot;
    opaque(index);
    if (index < PROCESS_RUNTIME_LIMIT)
        scratch->sample.managed[index] = outcome;

    // A new thread's name must be read while the thread lives.
    u64 *hint = hint_of(scratch, tables);
    if (scratch->walk.common.hint && scratch->walk.common.hint != *hint) {
        *hint = scratch->walk.common.hint;
        scratch->wake_reader = 1;
    }
    return 0;
}

// The loop of the Python walk.
#pragma once

#include "bpf/copy.h"

enum { PYTHON_STEP_LIMIT = 8192 };

walk_inline u64 hash_word(u64 hash, u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 32;
}

// Sends what names a code object, the first time that it is seen: by the time user space could
// look for itself, the object or the whole process may be gone.
__noinline int send_code_if_new(u32 cpu, u64 address, u64 hash)
{
    struct scratch *scratch = scratch_of(cpu);
    struct shared_tables *tables = shared_tables();
    if (!scratch || !tables)
        return 0;
    u64 *seen = &tables->seen_code[hash % SEEN_CODE_SLOTS];
    if (*seen == hash)
        return 0;
    *seen = hash;

    python_code_spans(&scratch->port, pool_at(tables, scratch->process.python), address,
                      scratch->spans);
    for (u32 i = 0; i < PYTHON_CODE_SPANS; i++) {
        u64 size = scratch->spans[i].size;
        copy_range(cpu, scratch->spans[i].address,
                   size < PYTHON_SPAN_MAX_SIZE ? size : PYTHON_SPAN_MAX_SIZE);
    }
    return 0;
}

// Returns 1 to go on.
walk_inline int walk_python_frame(u32 cpu)
{
    struct scratch *scratch = scratch_of(cpu);
    struct shared_tables *tables = shared_tables();
    if (!scratch || !tables)
        return 0;
    struct python_frame *frame = payload_room(scratch, sizeof(*frame));
    if (!frame)
        return 0;

    enum python_step step = python_walk_step(&scratch->python, &scratch->port,
                                             pool_at(tables, scratch->process.python), frame);
    if (step == PYTHON_STEP_DONE)
        scratch->sample.flags |= SAMPLE_WALKED_PYTHON;
    if (step != PYTHON_STEP_FRAME)
        return step == PYTHON_STEP_AGAIN;

    bool is_code = frame->kind == PYTHON_FRAME_CODE;
    scratch->python_code_count += is_code;
    if (scratch->python_code_count > FRAME_LIMIT ||
        scratch->sample.python_count >= PYTHON_ENTRY_LIMIT)
        return 0;
    scratch->payload_size += sizeof(*frame);
    scratch->sample.python_count++;
    if (!is_code)
        return 1;
    u64 hash = hash_word(hash_word(scratch->image_hash, frame->address), frame->fingerprint);
    // The large table would miss the processor's caches at every frame.
    u64 *recent = &scratch->recent_code[frame->address / 128 % RECENT_CODE_SLOTS];
    if (*recent != hash) {
        *recent = hash;
        send_code_if_new(cpu, frame->address, hash);
    }
    return 1;
}

static long python_iteration(u32 index, u32 *cpu)
{
    return !walk_python_frame(*cpu);
}

__noinline int walk_python_stack(u32 cpu)
{
    struct scratch *scratch = scratch_of(cpu);
    struct shared_tables *tables = shared_tables();
    if (!scratch || !tables)
        return 0;
    struct sample_record *sample = &scratch->sample;
    u64 *known_state = &tables->known_states[sample->tid % THREAD_HINT_SLOTS];
    struct python_thread thread = {
        .thread_pointer = sample->thread_pointer,
        .known_state = *known_state,
        .stack_pointer = scratch->saved.sp,
        .tid = sample->inner_tid,
        .in_interpreter = scratch->in_interpreter | (sample->native_status != NATIVE_ROOT),
    };
    scratch->python_code_count = 0;
    python_walk_begin(&scratch->python, &scratch->port, pool_at(tables, scratch->process.python),
                      &thread);
    bpf_loop(PYTHON_STEP_LIMIT, python_iteration, &cpu, 0);

    sample->python = scratch->python.outcome;
    if (!(sample->flags & SAMPLE_WALKED_PYTHON))
        sample->python.end = PYTHON_END_TOO_DEEP;
    sample->flags |= SAMPLE_WALKED_PYTHON;

    // A new thread's name must be read while the thread lives.
    if (scratch->python.known_state && scratch->python.known_state != *known_state) {
        *known_state = scratch->python.known_state;
        scratch->wake_reader = 1;
    }
    return 0;
}

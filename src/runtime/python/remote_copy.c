#include "runtime/python/remote_copy.h"

#include "runtime/python/walk/code.h"
#include "target/memory/walk_port.h"
#include "target/proc/libc_threads.h"

enum { NAMED_CODE_LIMIT = 1 << 14, STATE_LIMIT = 1 << 14 };

// Where glibc, and musl since and before 1.2.1, keep a thread's id in its control block.
static const u32 tid_offsets[] = { 720, 48, 56 };

struct code_key {
    u64 address, fingerprint;
};

void python_copy_new_code(const struct python_copy_job *job)
{
    if (job->cache->tid != job->tid)
        prefetching_memory_begin(job->cache, job->tid, &(prefetch_hints){ 0 });
    if (!job->named_code->key_size || job->named_code->count > NAMED_CODE_LIMIT) {
        map_free(job->named_code);
        *job->named_code = map_of(struct code_key, u8);
    }
    struct walk_port port = { &job->cache->memory };
    for (size_t i = 0; i < job->stack->frames.count; i++) {
        const struct python_frame *frame = &job->stack->frames.items[i];
        bool added = false;
        if (frame->kind == PYTHON_FRAME_CODE)
            map_insert(job->named_code, &(struct code_key){ frame->address, frame->fingerprint },
                       &added);
        if (!added)
            continue;
        struct python_span spans[PYTHON_CODE_SPANS];
        python_code_spans(&port, job->process, frame->address, spans);
        for (size_t j = 0; j < PYTHON_CODE_SPANS; j++) {
            u8 bytes[PYTHON_SPAN_MAX_SIZE];
            if (port_read(&port, spans[j].address, bytes, (u32)spans[j].size))
                copied_memory_add(job->copies, spans[j].address,
                                  (struct bytes){ bytes, spans[j].size });
        }
    }
}

void python_copy_frames(const struct python_copy_job *job, u64 thread_pointer, u64 sp)
{
    struct python_prefetch_hints *hints = job->hints;
    prefetching_memory_begin(job->cache, job->tid, &hints->pages);
    struct layered_memory memory = layered_memory_of(&job->copies->memory, &job->cache->memory);
    struct python_thread thread = { thread_pointer, hints->known_state, sp, job->inner_tid, true };
    python_walker_run(job->stack, &memory.memory, job->process, &thread);
    prefetching_memory_learn(job->cache, &hints->pages);
    hints->known_state = job->stack->known_state;
}

static u64 word_at(struct memory *memory, u64 address)
{
    u64 word;
    return memory_read(memory, address, &word, sizeof(word)) ? word : 0;
}

// Without the thread's registers, its pthread id has to be told by the tid behind it.
static u64 find_pthread_id(const struct python_copy_job *job)
{
    const struct python_layout *layout = &job->process->layout;
    struct live_memory live = live_memory_of(job->tid);
    struct memory *memory = &live.memory;
    u32 steps = 0;
    for (u64 interpreter = word_at(memory, job->process->interpreters_address);
         interpreter && steps++ < STATE_LIMIT;
         interpreter = word_at(memory, interpreter + layout->interpreter_next)) {
        for (u64 state = word_at(memory, interpreter + layout->interpreter_threads);
             state && steps++ < STATE_LIMIT; state = word_at(memory, state + layout->state_next)) {
            u64 id = word_at(memory, state + layout->state_pthread_id);
            for (size_t i = 0; i < array_count(tid_offsets); i++) {
                if ((u32)word_at(memory, id + tid_offsets[i]) == job->inner_tid)
                    return id;
            }
        }
    }
    return 0;
}

u64 python_copy_thread_pointer(const struct python_copy_job *job)
{
    struct live_memory live = live_memory_of(job->tid);
    if (!job->hints->pthread_id)
        job->hints->pthread_id = pthread_find_id(&live.memory, job->tid);
    if (!job->hints->pthread_id && job->process->runtime_address)
        job->hints->pthread_id = find_pthread_id(job);
    return job->hints->pthread_id;
}

bool python_stack_stands_alone(const struct python_stack *stack)
{
    for (size_t i = 0; i < stack->frames.count; i++) {
        const struct python_frame *frame = &stack->frames.items[i];
        if (frame->kind == PYTHON_FRAME_MARKER && frame->position == PYTHON_MARKER_VOID)
            return false;
    }
    return stack->outcome.end != PYTHON_END_UNREADABLE;
}

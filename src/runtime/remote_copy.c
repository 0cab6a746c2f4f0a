#include "runtime/remote_copy.h"

#include "arch/tls.h"
#include "base/scope.h"
#include "runtime/api/runtime.h"
#include "target/proc/libc_threads.h"

enum { COPIED_CODE_LIMIT = 1 << 14, OTHER_STACK_LIMIT = 64 << 10 };

static const u32 tid_offsets[] = { PTHREAD_TID_OFFSET, PTHREAD_TID_OFFSET_MUSL,
                                   PTHREAD_TID_OFFSET_OLD_MUSL };

struct code_key {
    u64 id, cookie;
};

// True if it is new.
static bool note_code(const struct remote_copy *job, const struct managed_frame *frame)
{
    bool is_new;
    map_insert(job->copied_code, &(struct code_key){ frame->id, frame->cookie }, &is_new);
    return is_new;
}

void remote_copy_keep(const struct remote_copy *job)
{
    if (job->thread->unkept == job->stack)
        job->thread->unkept = NULL;
    if (!job->copied_code->key_size || job->copied_code->count > COPIED_CODE_LIMIT) {
        map_free(job->copied_code);
        *job->copied_code = map_of(struct code_key, u8);
    }
    for (struct code_cursor code = { 0 }; managed_stack_next_code(job->stack, &code);)
        note_code(job, code.frame);
    for (size_t i = 0; i < job->stack->guesses.count; i++)
        job->stack->has_new_jit_code |= note_code(job, &job->stack->guesses.items[i].step.code);
}

// Once the thread runs on, code could be seen with the texts or the lines of what has replaced it,
// since no cookie covers them all. It counts as copied only in remote_copy_keep(), since the
// sample may yet be dropped.
static void copy_new_code(const struct remote_copy *job)
{
    scoped(map_free) struct map copied = map_of(struct code_key, u8);
    for (struct code_cursor code = { 0 }; managed_stack_next_code(job->stack, &code);) {
        struct code_key key = { code.frame->id, code.frame->cookie };
        bool is_new = false;
        if (!map_find(job->copied_code, &key))
            map_insert(&copied, &key, &is_new);
        if (is_new)
            managed_read_code(job->configs, &job->cache->memory, &code, job->copies);
    }
}

// The thread's own stack has not been copied, if a JIT has left it for another.
static void copy_other_stacks(const struct remote_copy *job, u64 thread_pointer)
{
    for (size_t i = 0; i < job->stack->guesses.count; i++) {
        const struct jit_step *step = &job->stack->guesses.items[i].step;
        if (step->verdict == JIT_TO_NATIVE && step->flags & JIT_CALLER_ON_OTHER_STACK &&
            !copied_memory_end(job->copies, step->sp))
            copied_memory_fetch(job->copies, job->tid, step->sp,
                                min_u64(thread_pointer - step->sp, OTHER_STACK_LIMIT));
    }
}

// If a walk was not kept, the thread may have run meanwhile, and what was read is worth nothing.
static struct walk_memo memo_for_walk(const struct remote_copy *job)
{
    struct remote_thread *thread = job->thread;
    if (!job->memo)
        return (struct walk_memo){ 0 };
    if (!thread->memo_owner || thread->unkept)
        thread->memo_owner = hash_word(0, ++job->memo->owner_count);
    thread->unkept = job->stack;
    return (struct walk_memo){ job->memo->sets,
                               hash_word(thread->memo_owner, job->configs->stamp) };
}

void remote_copy_frames(const struct remote_copy *job, u64 thread_pointer,
                        const struct registers *registers)
{
    u64 sp = registers ? registers->general[REGISTER_SP] : 0;
    struct remote_thread *thread = job->thread;
    prefetching_memory_begin(job->cache, job->tid, &thread->pages);
    struct layered_memory memory = layered_memory_of(&job->copies->memory, &job->cache->memory);
    struct walk_request request = {
        .configs = job->configs,
        .memory = &memory.memory,
        .thread_pointer = thread_pointer,
        .stack_pointer = sp,
        .vm_register = registers ? registers->general[REGISTER_VM_PC] : 0,
        .goroutine_register = registers ? registers->general[REGISTER_GOROUTINE] : 0,
        .inner_tid = job->inner_tid,
        .hints = thread->hints,
        .memo = memo_for_walk(job),
    };
    managed_stack_walk(job->stack, &request);
    if (registers && runtime_configs_have_jit(job->configs)) {
        struct jit_walk walk = { .configs = job->configs,
                                 .memory = &memory.memory,
                                 .thread_pointer = thread_pointer };
        jit_walk_guess(&walk, registers, copied_memory_end(job->copies, sp), &job->stack->guesses);
        copy_other_stacks(job, thread_pointer);
    }
    prefetching_memory_learn(job->cache, &thread->pages);
    copy_new_code(job);
    thread->hints = job->stack->hints;
}

// Among the threads that the runtimes know, it is the one with that tid behind its pthread id.
static u64 find_pthread_id(const struct remote_copy *job, struct memory *memory)
{
    scoped(map_free) struct map threads = map_of(u64, u64);
    for (u32 i = 0; i < job->configs->count; i++)
        managed_list_threads(&job->configs->items[i], memory, &threads);
    for (struct map_entry entry = { 0 }; map_next(&threads, &entry);) {
        u64 id = *(const u64 *)entry.key;
        for (size_t i = 0; i < array_count(tid_offsets); i++) {
            u32 tid;
            if (memory_read(memory, id + tid_offsets[i], &tid, sizeof(tid)) &&
                tid == job->inner_tid)
                return id;
        }
    }
    return 0;
}

u64 remote_copy_thread_pointer(const struct remote_copy *job)
{
    struct live_memory live = live_memory_of(job->tid);
    struct remote_thread *thread = job->thread;
    if (!thread->pthread_id)
        thread->pthread_id = pthread_find_id(&live.memory, job->tid);
    if (!thread->pthread_id)
        thread->pthread_id = find_pthread_id(job, &live.memory);
    return thread->pthread_id;
}

bool remote_thread_is_news(struct remote_thread *thread, const struct managed_stack *stack)
{
    bool is_news = stack->has_new_jit_code;
    for (u32 i = 0; i < PROCESS_RUNTIME_LIMIT; i++)
        is_news |= stack->hints.items[i] && stack->hints.items[i] != thread->reported.items[i];
    thread->reported = stack->hints;
    return is_news;
}

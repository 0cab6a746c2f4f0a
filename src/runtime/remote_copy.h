// Reads a thread's managed frames out of a live process, with what it takes to name them later.
#pragma once

#include "runtime/managed_stack.h"
#include "target/memory/copied_memory.h"
#include "target/memory/prefetching_memory.h"

// What is remembered of one thread from sample to sample. All zeros is a new one.
struct remote_thread {
    prefetch_hints pages;
    struct walk_hints hints;
    struct walk_hints reported; // See remote_thread_is_news.
    u64 pthread_id;
    u64 memo_owner;
    const struct managed_stack *unkept; // Of its last walk, until remote_copy_keep().
};

// What one reader remembers of code, for all its threads. All zeros is a new one.
struct remote_memo {
    u64 owner_count;
    struct memo_set sets[MEMO_SETS];
};

struct remote_copy {
    const struct runtime_configs *configs;
    struct map *copied_code; // Of that process: what has been copied before. All zeros at first.
    struct remote_thread *thread;
    struct prefetching_memory *cache;
    struct remote_memo *memo; // May be NULL. It needs a new remote_thread after each exec.
    u32 tid, inner_tid;
    struct managed_stack *stack;
    struct copied_memory *copies;
};

// The thread's pthread id, found without its registers, or 0.
u64 remote_copy_thread_pointer(const struct remote_copy *job);

// The thread must stand still. Its native stack may be in `copies` already. `registers` is NULL
// if they are unknown.
void remote_copy_frames(const struct remote_copy *job, u64 thread_pointer,
                        const struct registers *registers);

// The frames have come with their code, since it or the process may be gone by the time that the
// collector looks. After this, that code is not copied again, so the sample must get there.
void remote_copy_keep(const struct remote_copy *job);

// Whether a runtime has come to know the thread since this was last asked, or it runs a JIT's new
// code. The collector should then be woken, since their names must be read while they are there.
bool remote_thread_is_news(struct remote_thread *thread, const struct managed_stack *stack);

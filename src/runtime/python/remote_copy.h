// Reads a thread's Python frames out of a live process, with what it takes to name them later.
#pragma once

#include "base/map.h"
#include "runtime/python/walk/loop.h"
#include "target/memory/copied_memory.h"
#include "target/memory/prefetching_memory.h"

// What is remembered of one thread from sample to sample. All zeros is a new one.
struct python_prefetch_hints {
    prefetch_hints pages;
    u64 known_state;
    u64 pthread_id;
};

struct python_copy_job {
    const struct python_process *process;
    struct map *named_code; // Of that process: what has been copied before. All zeros at first.
    struct python_prefetch_hints *hints;
    struct prefetching_memory *cache;
    u32 tid, inner_tid;
    struct python_stack *stack;
    struct copied_memory *copies;
};

// The thread's pthread id, found without its registers, or 0.
u64 python_copy_thread_pointer(const struct python_copy_job *job);

// The thread must stand still. Its C stack may be in `copies` already; `sp` is 0 if unknown.
void python_copy_frames(const struct python_copy_job *job, u64 thread_pointer, u64 sp);

// Copies the code objects of those frames that have not been copied before, since they or the
// process may be gone by the time that the collector looks. The thread need not stand still for
// this, but the sample must reach the collector.
void python_copy_new_code(const struct python_copy_job *job);

// False if the thread was halfway into the interpreter, where only its native frames would tell
// which of these are true.
bool python_stack_stands_alone(const struct python_stack *stack);

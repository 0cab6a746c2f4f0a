// Reads a thread's Python frames out of a live process, with what it takes to name them later.
#pragma once

#include "base/map.h"
#include "runtime/python_walker.h"
#include "target/copied_memory.h"
#include "target/page_cache.h"

// What is remembered of one thread from sample to sample. All zeros is a new one.
struct python_habits {
    page_habits pages;
    u64 known_state;
    u64 pthread_id; // For python_copy_running.
};

struct python_copy_job {
    const struct python_process *process;
    struct map *named_code; // Of that process: what has been copied before. All zeros at first.
    struct python_habits *habits;
    struct page_cache *cache;
    u32 tid, inner_tid;
    struct python_stack *stack;
    struct copied_memory *copies;
};

// For a thread that is stopped, and whose C stack is in `copies` already.
void python_copy_stopped(const struct python_copy_job *job, u64 thread_pointer, u64 sp);

// For a thread that runs on. False if its frames did not hold still long enough to be believed.
bool python_copy_running(const struct python_copy_job *job);

// What wait_poller.c keeps of a thread.
#pragma once

#include "collect/stack/unwind.h"
#include "runtime/python/walk/loop.h"
#include "target/proc/schedstat.h"

struct polled_thread {
    u64 start_ns;              // Of the books.
    struct thread_times first; // At that moment.
    u64 looked_ns;
    u64 gone_ns; // When it was first found to be gone, or 0.
    struct thread_times last;
    u64 paid_blocked_ns, paid_runnable_ns;

    // The wait that it was last found in.
    bool is_waiting;
    bool is_noted; // Its unpaid part has been written as an open wait.
    u64 unpaid_since_ns;
    struct raw_sample sample; // Without its pointers.
    struct raw_wait wait;
    struct native_stack native;
    struct python_stack python;
};

static inline void polled_thread_free(struct polled_thread *thread)
{
    if (!thread)
        return;
    vector_free(&thread->native.frames);
    vector_free(&thread->python.frames);
    free(thread);
}

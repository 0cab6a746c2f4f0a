// A thread that is off the CPU and not ready to run: asleep, or stopped by someone else. The kernel
// tells a few of its registers without being asked to trace it, and its stack does not change.
#pragma once

#include "target/proc/system_call.h"
#include "walk/native_frame.h"

struct blocked_thread {
    struct system_call call;
    u64 sp, pc;
    u64 switches; // How often it has left the CPU.
};

// False if it is running or gone, or if the kernel does not tell.
bool blocked_thread_read(u32 tid, struct blocked_thread *out);

// Whether it has neither run nor been woken since it was read.
bool blocked_thread_has_stayed(u32 tid, const struct blocked_thread *earlier);

// The start of its walk, with the few registers that are known.
struct native_walk blocked_thread_walk(const struct blocked_thread *thread);

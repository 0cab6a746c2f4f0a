// The system call that a thread is in.
#pragma once

#include "target/ptrace/ptrace_thread.h"

struct system_call {
    s64 number; // -1 for none.
    u64 arguments[6];
    bool is_blocked; // False for a call that has finished, which the thread is just leaving.
};

struct system_call system_call_of(const struct thread_registers *registers);

// Whether a stop may end the call with only a part of its data moved.
bool system_call_may_fall_short(const struct system_call *call);

struct futex_wait {
    u64 address;
    u32 value; // What the word held when the wait began.
    bool has_timeout;
    bool inherits_priority; // The kernel takes the lock, and there is no `value`.
};

// False unless the call waits on a futex, or has just done so.
bool system_call_futex_wait(const struct system_call *call, struct futex_wait *out);

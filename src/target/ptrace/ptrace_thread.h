// A thread that this one traces, and that is in a ptrace stop.
#pragma once

#include <sys/user.h>

#include "arch/x86_64/registers.h"
#include "base/types.h"

struct thread_registers {
    struct registers registers;
    u64 thread_pointer;
    s64 system_call; // The one that it is in or just leaving, or -1.
    bool is_32_bit;
};

// From the form that ptrace and core files have them in.
struct thread_registers thread_registers_of(const struct user_regs_struct *stored);

// False if the thread is gone or not stopped.
bool ptrace_thread_registers(u32 tid, struct thread_registers *out);

// A stop makes a few system calls fail with EINTR that no signal handler has interrupted, such as
// epoll_wait. This has such a call start again when the thread goes on, with its whole timeout, and
// returns true if there was one. Call it only for a stop that the tracer caused.
bool ptrace_thread_restart_call(u32 tid, const struct thread_registers *registers);

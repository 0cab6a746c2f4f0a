#pragma once

#include "arch/x86_64/saved_registers.h"

enum { SYSCALL_SIGRETURN = 15, SYSCALL_INSTRUCTION_SIZE = 2 };
enum { BREAKPOINT_ADVANCE = 1, INSTRUCTION_SIZE_LIMIT = 15 };

struct thread_struct {
    unsigned long fsbase;
} __attribute__((preserve_access_index));

force_inline u64 task_thread_pointer(const struct thread_struct *thread)
{
    return thread->fsbase;
}

force_inline void saved_walk_registers(const struct saved_registers *saved, struct registers *out)
{
    saved_registers_unpack(saved, out);
    // The signal trampoline ends with its system call, and musl has another function right after.
    if (saved->system_call == SYSCALL_SIGRETURN)
        out->pc -= SYSCALL_INSTRUCTION_SIZE;
}

force_inline void saved_call_arguments(const struct saved_registers *saved, u64 *out)
{
    out[0] = saved->di;
    out[1] = saved->si;
}

force_inline bool saved_in_user_mode(const struct saved_registers *saved)
{
    return saved->cs & 3;
}

#pragma once

#include "arch/x86_64/saved_registers.h"

enum { SYSCALL_SIGRETURN = 15, SYSCALL_INSTRUCTION_SIZE = 2 };
enum { BREAKPOINT_ADVANCE = 1, INSTRUCTION_SIZE_LIMIT = 15 };

#define SELF_INTERRUPT_TRACEPOINT "irq_work_entry"

struct event_registers {
    struct saved_registers saved;
};

struct thread_struct {
    unsigned long fsbase;
} __attribute__((preserve_access_index));

force_inline u64 saved_thread_pointer(const struct thread_struct *thread, u64 tid_address,
                                      u64 robust_list)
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

force_inline bool event_in_user_mode(const struct event_registers *registers)
{
    return registers->saved.cs & 3;
}

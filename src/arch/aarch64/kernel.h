#pragma once

#include "arch/tls.h"

enum { SYSCALL_SIGRETURN = 139, BREAKPOINT_ADVANCE = 0, INSTRUCTION_SIZE_LIMIT = A64_BYTES };

// It is an interrupt between processors, of which the others do no harm.
#define SELF_INTERRUPT_TRACEPOINT "ipi_entry"

struct event_registers {
    u64 general[REGISTER_COUNT], pc, state;
};

struct saved_registers {
    u64 x[REGISTER_SP], sp, pc, state;
    u64 first_argument;
    s32 system_call;
};

struct thread_struct {
    struct {
        unsigned long tp_value;
    } __attribute__((preserve_access_index)) uw;
} __attribute__((preserve_access_index));

// A program sets its first thread's pointer by itself, and the kernel learns of that only at the
// next switch. glibc's two addresses are in the thread's descriptor.
force_inline u64 saved_thread_pointer(const struct thread_struct *thread, u64 tid_address,
                                      u64 robust_list)
{
    u64 saved = thread->uw.tp_value, id = tid_address - PTHREAD_TID_OFFSET;
    if (robust_list == id + PTHREAD_ROBUST_OFFSET || saved - id <= PTHREAD_BELOW_MAX)
        return tid_address ? id : 0;
    return saved ? saved - PTHREAD_BELOW_MUSL : 0;
}

force_inline void saved_walk_registers(const struct saved_registers *saved, struct registers *out)
{
#pragma clang loop unroll(full)
    for (u32 number = 0; number < REGISTER_SP; number++)
        out->general[number] = saved->x[number];
    out->general[REGISTER_SP] = saved->sp;
    // The signal trampoline ends with its system call.
    out->pc = saved->pc - (saved->system_call == SYSCALL_SIGRETURN ? A64_BYTES : 0);
}

force_inline void saved_call_arguments(const struct saved_registers *saved, u64 *out)
{
    out[0] = saved->first_argument;
    out[1] = saved->x[1];
}

force_inline bool event_in_user_mode(const struct event_registers *registers)
{
    return !(registers->state & 0xf);
}

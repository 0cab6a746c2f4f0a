#include "target/ptrace/ptrace_thread.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/types.h>

enum { CODE_SEGMENT_32_BIT = 0x23 };

// The kernel's own code for "start again, unless a signal handler runs first: then EINTR".
enum { RESTART_UNLESS_HANDLED = 514 };

enum { CALL_IO_URING_ENTER = 426, CALL_EPOLL_PWAIT2 = 441 };

struct thread_registers thread_registers_of(const struct user_regs_struct *stored)
{
    struct user_regs_struct r = *stored;
    return (struct thread_registers){
        .registers = { { r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10,
                         r.r11, r.r12, r.r13, r.r14, r.r15 },
                       r.rip },
        .thread_pointer = r.fs_base,
        .system_call = (s64)r.orig_rax < 0 ? -1 : (s64)r.orig_rax,
        .is_32_bit = r.cs == CODE_SEGMENT_32_BIT,
    };
}

bool ptrace_thread_registers(u32 tid, struct thread_registers *out)
{
    struct user_regs_struct stored;
    if (ptrace(PTRACE_GETREGS, (pid_t)tid, NULL, &stored) < 0)
        return false;
    *out = thread_registers_of(&stored);
    return true;
}

// Those that have done nothing when they fail with EINTR. The reads and writes fail so on a socket
// that has a timeout.
static bool can_start_again(s64 system_call)
{
    static const s64 calls[] = {
        SYS_epoll_wait,      SYS_epoll_pwait,  CALL_EPOLL_PWAIT2,   SYS_semop,   SYS_semtimedop,
        SYS_rt_sigtimedwait, SYS_io_getevents, CALL_IO_URING_ENTER, SYS_accept,  SYS_accept4,
        SYS_connect,         SYS_read,         SYS_readv,           SYS_write,   SYS_writev,
        SYS_recvfrom,        SYS_recvmsg,      SYS_recvmmsg,        SYS_sendto,  SYS_sendmsg,
        SYS_sendmmsg,        SYS_sendfile,     SYS_splice,          SYS_preadv2, SYS_pwritev2,
    };
    for (size_t i = 0; i < array_count(calls); i++) {
        if (calls[i] == system_call)
            return true;
    }
    return false;
}

bool ptrace_thread_restart_call(u32 tid, const struct thread_registers *registers)
{
    if (registers->is_32_bit || (s64)registers->registers.general[0] != -EINTR ||
        !can_start_again(registers->system_call))
        return false;
    return ptrace(PTRACE_POKEUSER, (pid_t)tid, offsetof(struct user_regs_struct, rax),
                  (long)-RESTART_UNLESS_HANDLED) == 0;
}

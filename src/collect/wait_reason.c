#include "collect/wait_reason.h"

#include <fcntl.h>
#include <linux/futex.h>

#include "arch/system_calls.h"

static enum thread_state reason_of_call(const struct wait_details *wait)
{
    switch (system_call_generic(wait->system_call)) {
    case SYS_futex:
    case SYSTEM_CALL_FUTEX_WAITV:
    case SYSTEM_CALL_FUTEX_WAIT:
    case SYS_flock:
    case SYS_semop:
    case SYS_semtimedop:
    // These wait for the lock on the address space.
    case SYS_mmap:
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_mremap:
    case SYS_madvise:
    case SYS_brk:
        return STATE_LOCK;
    case SYS_fcntl:
        return wait->arguments[1] == F_SETLKW || wait->arguments[1] == F_OFD_SETLKW ? STATE_LOCK
                                                                                    : STATE_IO;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_clone:
    case SYS_clone3:
        return STATE_SLEEPING;
    // With no descriptors these are timers and some languages' sleeps.
    case SYS_pselect6:
        return (u32)wait->arguments[0] ? STATE_IO : STATE_SLEEPING;
    case SYS_ppoll:
        return (u32)wait->arguments[1] ? STATE_IO : STATE_SLEEPING;
    // The kernel resumes a timed wait that a signal has broken off, and no longer says which.
    case SYS_restart_syscall:
    case SYS_exit:
    case SYS_exit_group:
    case SYS_execve:
    case SYS_execveat:
    case SYS_kill:
    case SYS_tgkill:
        return STATE_BLOCKED;
    default:
        return STATE_IO;
    }
}

enum thread_state wait_reason(const struct wait_details *wait, bool is_kernel_thread)
{
    if (wait->on_device)
        return STATE_IO;
    if (is_kernel_thread)
        return STATE_SLEEPING;
    return wait->system_call < 0 ? STATE_BLOCKED : reason_of_call(wait);
}

u64 wait_futex(const struct wait_details *wait)
{
    u64 operation = wait->arguments[1] & (u32)FUTEX_CMD_MASK;
    bool waits = operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET;
    return wait->system_call == SYS_futex && waits ? wait->arguments[0] : 0;
}

static void cut_part(u64 *start_ns, u64 *length_ns, u64 from_ns, u64 to_ns)
{
    u64 end_ns = min_u64(*start_ns + *length_ns, to_ns);
    *start_ns = max_u64(*start_ns, from_ns);
    *length_ns = end_ns - min_u64(end_ns, *start_ns);
}

void wait_cut(struct wait_details *wait, u64 from_ns, u64 to_ns)
{
    cut_part(&wait->start_ns, &wait->blocked_ns, from_ns, to_ns);
    cut_part(&wait->woken_ns, &wait->runnable_ns, from_ns, to_ns);
}

#include "target/ptrace/ptrace_thread.h"

#include <errno.h>

#include "arch/system_calls.h"

// Those that have done nothing when they fail with EINTR. The reads and writes fail so on a socket
// that has a timeout.
static bool can_start_again(s64 system_call)
{
    static const s64 calls[] = {
        SYS_epoll_pwait,
        SYSTEM_CALL_EPOLL_PWAIT2,
        SYS_semop,
        SYS_semtimedop,
        SYS_rt_sigtimedwait,
        SYS_io_getevents,
        SYSTEM_CALL_IO_URING_ENTER,
        SYS_accept,
        SYS_accept4,
        SYS_connect,
        SYS_read,
        SYS_readv,
        SYS_write,
        SYS_writev,
        SYS_recvfrom,
        SYS_recvmsg,
        SYS_recvmmsg,
        SYS_sendto,
        SYS_sendmsg,
        SYS_sendmmsg,
        SYS_sendfile,
        SYS_splice,
        SYS_preadv2,
        SYS_pwritev2,
    };
    for (size_t i = 0; i < array_count(calls); i++) {
        if (calls[i] == system_call)
            return true;
    }
    return false;
}

bool ptrace_thread_restart_call(u32 tid, const struct thread_registers *registers)
{
    if (registers->is_32_bit || (s64)registers->registers.general[REGISTER_RESULT] != -EINTR ||
        !can_start_again(system_call_generic(registers->system_call)))
        return false;
    return thread_restart_system_call(tid, registers);
}

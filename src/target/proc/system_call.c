#include "target/proc/system_call.h"

#include <linux/futex.h>
#include <sys/socket.h>

#include "arch/system_calls.h"

enum { FUTEX_LOCK_PI_MONOTONIC = 13 };

struct system_call system_call_of(const struct thread_registers *registers)
{
    const u64 *general = registers->registers.general;
    struct system_call call = { .number = registers->is_32_bit ? -1 : registers->system_call };
    call.is_blocked = call.number >= 0 && registers->is_blocked;
    for (size_t i = 0; i < array_count(call.arguments); i++)
        call.arguments[i] = general[system_call_register(i)];
    return call;
}

bool system_call_may_fall_short(const struct system_call *call)
{
    switch (call->number) {
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_recvmmsg:
    case SYS_sendfile:
    case SYS_splice:
    case SYS_vmsplice:
    case SYS_io_getevents:
    case SYS_io_uring_enter:
        return true;
    case SYS_recvfrom:
        return call->arguments[3] & MSG_WAITALL;
    case SYS_recvmsg:
        return call->arguments[2] & MSG_WAITALL;
    default:
        return false;
    }
}

bool system_call_futex_wait(const struct system_call *call, struct futex_wait *out)
{
    // A wait with a timeout goes on under another number after a stop, with its arguments intact.
    bool has_timeout = call->arguments[3];
    if (call->number != SYS_futex && !(call->number == SYS_restart_syscall && has_timeout))
        return false;
    u32 command = (u32)call->arguments[1] & FUTEX_CMD_MASK;
    *out = (struct futex_wait){
        .address = call->arguments[0],
        .value = (u32)call->arguments[2],
        .has_timeout = has_timeout,
        .inherits_priority = command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI_MONOTONIC,
    };
    return out->inherits_priority || command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET;
}

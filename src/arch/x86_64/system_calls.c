#include "arch/system_calls.h"

#include "arch/registers.h"

s64 system_call_generic(s64 number)
{
    switch (number) {
    case SYS_epoll_wait:
        return SYS_epoll_pwait;
    case SYS_pause:
        return SYS_rt_sigsuspend;
    case SYS_poll:
        return SYS_ppoll;
    case SYS_select:
        return SYS_pselect6;
    case SYS_vfork:
        return SYS_clone;
    default:
        return number;
    }
}

u32 system_call_register(size_t argument)
{
    static const u8 numbers[] = { X86_di, X86_si, X86_dx, X86_r10, X86_r8, X86_r9 };
    return numbers[argument];
}

// The numbers of system calls. Outside this folder, name by SYS_ only the calls that every
// processor has, and pass a target's number through system_call_generic() before comparing it.
#pragma once

#include <sys/syscall.h>

#include "base/types.h"

// Newer than some C libraries' headers. Calls from 424 on have one number on all processors.
enum {
    SYSTEM_CALL_IO_URING_ENTER = 426,
    SYSTEM_CALL_EPOLL_PWAIT2 = 441,
    SYSTEM_CALL_FUTEX_WAITV = 449,
    SYSTEM_CALL_FUTEX_WAIT = 455,
};

// For a call that waits and that only older processors have, such as poll, the one that took its
// place, such as ppoll. Any other number is returned as it is.
s64 system_call_generic(s64 number);

// The register that holds one of the six arguments.
u32 system_call_register(size_t argument);

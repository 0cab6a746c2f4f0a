// The registers of a thread in a ptrace stop, by the type of their note in a core.
#pragma once

#include <sys/ptrace.h>
#include <sys/types.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "base/types.h"

// How many bytes it has, of that many; 0 if the thread is gone.
static inline size_t register_set_read(u32 tid, u64 type, void *out, size_t size)
{
    struct iovec set = { out, size };
    return ptrace(PTRACE_GETREGSET, (pid_t)tid, type, &set) < 0 ? 0 : set.iov_len;
}

static inline bool register_set_write(u32 tid, u64 type, void *values, size_t size)
{
    return ptrace(PTRACE_SETREGSET, (pid_t)tid, type, &(struct iovec){ values, size }) == 0;
}

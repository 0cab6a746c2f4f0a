// A thread that this one traces, and that is in a ptrace stop.
#pragma once

#include "arch/thread.h"

// A stop makes a few system calls fail with EINTR that no signal handler has interrupted, such as
// epoll_wait. This has such a call start again when the thread goes on, with its whole timeout, and
// returns true if there was one. Call it only for a stop that the tracer caused.
bool ptrace_thread_restart_call(u32 tid, const struct thread_registers *registers);

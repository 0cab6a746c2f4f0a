// The kernel withholds a set-uid program's privileges if an ordinary user traces its exec. The
// tracer learns of that only afterwards, and can make up for it by having the exec done again.
#pragma once

#include "base/types.h"

// Whether the program that the process has just started would have given it privileges.
bool privileged_exec_was_denied(u32 pid);

// For a process in its PTRACE_EVENT_EXEC stop, traced with PTRACE_O_TRACESYSGOOD. If this returns
// true, it will repeat the exec as the first thing that it does. Detach from it in either case.
bool privileged_exec_repeat(u32 pid);

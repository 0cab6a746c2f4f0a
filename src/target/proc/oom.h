// What the kernel tells any user of the OOM killer's work.
#pragma once

#include "base/types.h"

// How often the OOM killer has struck on this machine. False if the kernel does not say.
bool oom_count_of_machine(u64 *out);

// The file in which the process's memory cgroup counts the same for its members, or NULL. The
// caller frees it.
char *oom_counter_path(u32 pid);
bool oom_counter_read(const char *path, u64 *out);

enum process_fate { FATE_UNKNOWN, FATE_SIGKILL, FATE_OTHER };

// A descriptor through which, from Linux 6.15 on, process_fate_of still answers after the process
// has been reaped. Or -1.
int process_fate_open(u32 pid);

// Whether SIGKILL has ended the process or is about to. `fd` may be -1.
enum process_fate process_fate_of(u32 pid, int fd);

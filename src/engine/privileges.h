// What this process may do, as far as the kernel says.
#pragma once

#include "base/types.h"

struct privileges {
    bool has_admin, has_bpf, has_perfmon, has_ptrace; // Capabilities; the first implies two more.
    bool in_user_namespace;                           // Where they do not count for BPF and perf.
    bool has_seccomp;
    long perf_paranoid; // PRIVILEGE_NO_SETTING if the kernel has no perf events.
    long ptrace_scope;  // Likewise without Yama.
    u64 locked_bytes;   // UINT64_MAX for no limit.
};

enum { PRIVILEGE_NO_SETTING = -100 };

struct privileges privileges_read(void);

// Why the perf engine would take kernel frames that it cannot name, with the remedy; or NULL.
const char *privileges_kernel_names_problem(void);

// Turns the kernel's refusals into their real causes. The hint of each error is the smallest
// remedy.
#pragma once

#include "collect/source.h"

// `code` is the errno of the refusal.
makes_error struct error *explain_denied_bpf(int code);
makes_error struct error *explain_denied_perf(int code, bool for_all_processes);
makes_error struct error *explain_denied_rings(int code);
makes_error struct error *explain_denied_ptrace(const struct target *target, int code);

// These try, without any effect on the target, and give NULL if nothing is in the way.
must_use struct error *explain_denied_process(u32 pid);
must_use struct error *explain_denied_cgroup(const char *folder);
must_use struct error *permission_probe_perf(const struct target *target);
must_use struct error *permission_probe_ptrace(const struct target *target, bool to_stop);

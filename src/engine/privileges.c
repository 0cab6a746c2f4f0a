#include "engine/privileges.h"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "binary/symbols/kallsyms.h"
#include "target/proc/procfs.h"

#define OUTERMOST_USER_NAMESPACE 0xeffffffdU

static u64 effective_capabilities(void)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct data[2] = { 0 };
    syscall(SYS_capget, &header, data);
    return (u64)data[1].effective << 32 | data[0].effective;
}

struct privileges privileges_read(void)
{
    u64 capabilities = effective_capabilities();
    struct stat space = { .st_ino = OUTERMOST_USER_NAMESPACE };
    stat("/proc/self/ns/user", &space);
    struct rlimit locked = { 0 };
    getrlimit(RLIMIT_MEMLOCK, &locked);

    bool has_admin = capabilities >> CAP_SYS_ADMIN & 1;
    return (struct privileges){
        .has_admin = has_admin,
        .has_bpf = has_admin || capabilities >> CAP_BPF & 1,
        .has_perfmon = has_admin || capabilities >> CAP_PERFMON & 1,
        .has_ptrace = capabilities >> CAP_SYS_PTRACE & 1,
        .in_user_namespace = space.st_ino != OUTERMOST_USER_NAMESPACE,
        .has_seccomp = prctl(PR_GET_SECCOMP) > 0,
        .perf_paranoid =
            procfs_setting("/proc/sys/kernel/perf_event_paranoid", PRIVILEGE_NO_SETTING),
        .ptrace_scope = procfs_setting("/proc/sys/kernel/yama/ptrace_scope", PRIVILEGE_NO_SETTING),
        .locked_bytes = capabilities >> CAP_IPC_LOCK & 1 ? UINT64_MAX : locked.rlim_cur,
    };
}

const char *privileges_kernel_names_problem(void)
{
    struct privileges own = privileges_read();
    if (own.perf_paranoid > 1 && (!own.has_perfmon || own.in_user_namespace))
        return NULL;
    struct kallsyms *kallsyms = kallsyms_new("/proc/kallsyms");
    kallsyms_lookup(kallsyms, 0, &(struct kernel_symbol){ 0 });
    const char *problem = kallsyms_problem(kallsyms);
    kallsyms_free(kallsyms);
    return problem;
}

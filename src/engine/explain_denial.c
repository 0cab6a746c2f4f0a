#include "engine/explain_denial.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/scope.h"
#include "engine/perf_syscall.h"
#include "engine/privileges.h"
#include "target/memory/memory.h"
#include "target/proc/procfs.h"

// The levels of kernel.perf_event_paranoid and of Yama's ptrace_scope.
enum { PARANOID_ALL_PROCESSES = 0, PARANOID_OWN_PROCESSES = 2 };
enum { SCOPE_DESCENDANTS = 1, SCOPE_CAPABILITY = 2, SCOPE_NOBODY = 3 };

static struct error *forbidden_by_seccomp(const char *call, const char *capability)
{
    return error_hint(error_new("a seccomp filter forbids %s", call),
                      "Allow that system call. Docker does with --cap-add %s.", capability);
}

static struct error *refused(const char *what, int code)
{
    struct error *err = error_new("the kernel refuses %s: %s", what, strerror(code));
    if (code != EPERM && code != EACCES)
        return err;
    return error_hint(err, "A security module or lockdown may be the cause: see the kernel's log.");
}

// The kernel itself has another answer to such nonsense.
static bool filter_answers_for(long call, int own_answer)
{
    return privileges_read().has_seccomp && syscall(call, -1L, -1L, -1L, -1L, -1L, -1L) < 0 &&
           errno != own_answer;
}

struct error *explain_denied_bpf(int code)
{
    struct privileges ours = privileges_read();
    if (ours.in_user_namespace)
        return error_hint(error_new("BPF is not permitted inside a user namespace"),
                          "Run stackline outside it, with sudo.");
    if (!ours.has_bpf || !ours.has_perfmon)
        return error_hint(
            error_new("the bpf engine needs the BPF and PERFMON capabilities"),
            "Run with sudo. In a container, add the SYS_ADMIN and SYS_PTRACE capabilities.");
    if (filter_answers_for(SYS_bpf, E2BIG))
        return forbidden_by_seccomp("bpf", "SYS_ADMIN");
    return code == ENOSYS ? error_new("this kernel was built without BPF") : refused("BPF", code);
}

struct error *explain_denied_perf(int code, bool for_all_processes)
{
    struct privileges ours = privileges_read();
    if (ours.perf_paranoid == PRIVILEGE_NO_SETTING && code == ENOSYS)
        return error_new("this kernel was built without perf events");
    if (filter_answers_for(SYS_perf_event_open, EINVAL))
        return forbidden_by_seccomp("perf_event_open", "PERFMON");

    int needed = for_all_processes ? PARANOID_ALL_PROCESSES : PARANOID_OWN_PROCESSES;
    bool is_exempt = ours.has_perfmon && !ours.in_user_namespace;
    // The levels above 2 come from a patch of Debian's, which does not know CAP_PERFMON.
    if (code == EACCES && is_exempt && !ours.has_admin &&
        ours.perf_paranoid > PARANOID_OWN_PROCESSES)
        return error_hint(
            error_new("kernel.perf_event_paranoid is %ld, where CAP_PERFMON is not enough",
                      ours.perf_paranoid),
            "Add CAP_SYS_ADMIN, or lower it: sudo sysctl kernel.perf_event_paranoid=%d",
            PARANOID_OWN_PROCESSES);
    if ((code != EACCES && code != EPERM) || ours.perf_paranoid <= needed || is_exempt)
        return refused("perf events", code);
    return error_hint(
        error_new("kernel.perf_event_paranoid is %ld, which forbids %s", ours.perf_paranoid,
                  for_all_processes ? "sampling all processes" : "perf events"),
        "Run with sudo, or allow it: sudo sysctl kernel.perf_event_paranoid=%d", needed);
}

struct error *explain_denied_rings(int code)
{
    u64 limit = privileges_read().locked_bytes;
    if (code != EPERM || limit == UINT64_MAX)
        return error_new("cannot map a perf ring: %s", strerror(code));
    return error_hint(
        error_new("the limit of %lu KB of locked memory leaves no room for perf rings",
                  limit >> 10),
        "End this user's other perf sessions, or raise it: ulimit -l 8192");
}

// A first thread that has exited has no memory to ask about.
struct error *explain_denied_process(u32 pid)
{
    struct procfs_status status;
    char path[32];
    snprintf(path, sizeof(path), "/proc/%u/maps", procfs_live_thread(pid, &status) ?: pid);
    scoped(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 || (errno != EACCES && errno != EPERM))
        return NULL;

    if (status.uid == geteuid())
        return error_hint(error_new("cannot read process %u: it has privileges that we lack, or "
                                    "has made itself non-dumpable",
                                    pid),
                          "Run with sudo. In a container, add the SYS_PTRACE capability.");
    const struct passwd *account = getpwuid(status.uid);
    struct error *err =
        account
            ? error_new("cannot read process %u: it belongs to user \"%s\"", pid, account->pw_name)
            : error_new("cannot read process %u: it belongs to user %u", pid, status.uid);
    return error_hint(
        err, "Run as that user or with sudo. In a container, add the SYS_PTRACE capability.");
}

struct error *explain_denied_cgroup(const char *folder)
{
    struct statfs system;
    if (statfs(folder, &system) < 0)
        return error_from_errno("cannot open the cgroup %s", folder);
    if (system.f_type != CGROUP2_SUPER_MAGIC)
        return error_new("%s is not a folder of the cgroup v2 file system", folder);
    return NULL;
}

struct error *permission_probe_perf(const struct target *target)
{
    bool for_all = target->kind == TARGET_SYSTEM || target->kind == TARGET_CGROUP;
    scoped(vector_release) u32_vector cpus = { 0 };
    struct error *err = perf_online_cpus(&cpus);
    if (err)
        return err;
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    scoped(fd_close) int fd =
        perf_event_open(&attributes, for_all ? -1 : (int)target->pid, cpus.items[0], 0);
    if (fd < 0 && errno != ESRCH)
        return explain_denied_perf(errno, for_all);
    return target->kind == TARGET_CGROUP ? explain_denied_cgroup(target->cgroup) : NULL;
}

static u32 tracer_of(u32 tid)
{
    static const char key[] = "\nTracerPid:";

    scoped(buffer_free) struct buffer text = { 0 };
    procfs_read(tid, "status", &text);
    const char *at = strstr(buffer_text(&text), key);
    return at ? (u32)strtoul(at + strlen(key), NULL, 10) : 0;
}

static struct error *already_traced(u32 pid)
{
    struct procfs_status status;
    u32 tracer = tracer_of(procfs_live_thread(pid, &status) ?: pid);
    if (!tracer || !procfs_status(tracer, &status) || status.pid == (u32)getpid())
        return NULL;
    return error_hint(error_new("process %u is being traced by process %u", pid, status.pid),
                      "End that debugger or tracer first, or leave out --pause.");
}

static struct error *forbidden_by_yama(const struct target *target)
{
    struct privileges ours = privileges_read();
    if (ours.ptrace_scope >= SCOPE_NOBODY)
        return error_hint(error_new("kernel.yama.ptrace_scope is 3, which forbids all tracing"),
                          "It cannot be lowered before a reboot. With sudo, the bpf engine works.");
    if (ours.has_ptrace || ours.ptrace_scope < SCOPE_DESCENDANTS)
        return NULL;
    if (ours.ptrace_scope == SCOPE_CAPABILITY)
        return error_hint(error_new("kernel.yama.ptrace_scope is 2, which lets only root trace"),
                          "Run with sudo, or allow it: sudo sysctl kernel.yama.ptrace_scope=%d",
                          target->kind == TARGET_COMMAND);
    if (target->kind == TARGET_COMMAND)
        return NULL;
    return error_hint(
        error_new("kernel.yama.ptrace_scope is 1, which lets only its ancestors trace process %u",
                  target->pid),
        "Start the program under stackline, run with sudo, or allow it: sudo sysctl "
        "kernel.yama.ptrace_scope=0");
}

struct error *explain_denied_ptrace(const struct target *target, int code)
{
    if (code == ESRCH)
        return error_new("process %u has already exited", target->pid);
    struct error *err = explain_denied_process(target->pid);
    if (!err)
        err = forbidden_by_yama(target);
    return err ? err : refused("tracing", code);
}

// To read a process's memory takes the same right as to trace it.
struct error *permission_probe_ptrace(const struct target *target, bool to_stop)
{
    if (to_stop && filter_answers_for(SYS_ptrace, ESRCH))
        return forbidden_by_seccomp("ptrace", "SYS_PTRACE");
    if (filter_answers_for(SYS_process_vm_readv, EINVAL))
        return forbidden_by_seccomp("process_vm_readv", "SYS_PTRACE");

    struct procfs_status status;
    struct live_memory live =
        live_memory_of(procfs_live_thread(target->pid, &status) ?: target->pid);
    u8 byte;
    if (!memory_read(&live.memory, 0, &byte, 1) && errno != EFAULT && errno != ESRCH)
        return explain_denied_ptrace(target, errno);
    return to_stop ? already_traced(target->pid) : NULL;
}

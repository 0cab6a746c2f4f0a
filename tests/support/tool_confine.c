// Runs a command as an ordinary user, perhaps with some system calls forbidden.
//
// usage: tool_confine [--cover FOLDER | --reveal FOLDER | --forbid CALL | --user UID]... -- COMMAND
//
// In a mount namespace of its own, --cover puts an empty folder in place of one that the user may
// not enter, and --reveal brings back a folder below that. All covers must come first.
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/scope.h"
#include "base/text.h"

static void check(bool ok, const char *what)
{
    if (!ok)
        err(125, "%s", what);
}

static void reveal(const char *path, int fd)
{
    scoped(memory_free) char *parents = text_format("%s/", path);
    for (char *slash = parents; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(parents, 0755);
    }
    scoped(memory_free) char *source = text_format("/proc/self/fd/%d", fd);
    check(mount(source, path, NULL, MS_BIND | MS_REC, NULL) == 0, path);
    close(fd);
}

static void mount_folders(char **options)
{
    scoped(memory_free) char *folder = getcwd(NULL, 0);
    check(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_PRIVATE | MS_REC, NULL) == 0,
          "unshare");
    scoped(vector_release) vector(int) fds = { 0 };
    for (char **at = options; !text_equal(*at, "--"); at += 2)
        vector_push(&fds, text_equal(*at, "--reveal") ? open(at[1], O_PATH) : -1);
    for (size_t i = 0; i < fds.count; i++) {
        const char *path = options[2 * i + 1];
        if (text_equal(options[2 * i], "--cover"))
            check(mount("none", path, "tmpfs", 0, "mode=755") == 0, path);
        else if (text_equal(options[2 * i], "--reveal"))
            reveal(path, fds.items[i]);
    }
    check(chdir(folder) == 0, folder);
}

static u32 call_number(const char *name)
{
    static const struct {
        const char *name;
        u32 number;
    } calls[] = {
        { "bpf", SYS_bpf },
        { "perf_event_open", SYS_perf_event_open },
        { "ptrace", SYS_ptrace },
        { "process_vm_readv", SYS_process_vm_readv },
        { "pidfd_open", SYS_pidfd_open },
    };
    for (size_t i = 0; i < array_count(calls); i++) {
        if (text_equal(name, calls[i].name))
            return calls[i].number;
    }
    errx(125, "unknown call %s", name);
}

static void forbid(const char *name)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call_number(name), 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = { array_count(steps), steps };
    check(geteuid() == 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0, "prctl");
    check(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0, "seccomp");
}

int main(int argc, char **argv)
{
    if (argc > 1 && text_equal(argv[1], "--cover"))
        mount_folders(argv + 1);
    char **at = argv + 1;
    for (; at[0] && at[1] && !text_equal(*at, "--"); at += 2) {
        uid_t id = (uid_t)strtoul(at[1], NULL, 10);
        if (text_equal(*at, "--forbid"))
            forbid(at[1]);
        else if (text_equal(*at, "--user"))
            check(setgroups(0, NULL) == 0 && setgid(id) == 0 && setuid(id) == 0, "setuid");
    }
    if (!at[0] || !at[1])
        errx(125, "no command");
    execvp(at[1], at + 1);
    err(127, "%s", at[1]);
}

#include "record/launch.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "annotate/zones/address.h"
#include "annotate/zones/inject_env.h"
#include "base/scope.h"
#include "base/text.h"
#include "engine/heap/preload.h"
#include "target/proc/procfs.h"
#include "target/proc/schedstat.h"

enum { STATUS_NOT_RUNNABLE = 126, STATUS_NOT_FOUND = 127 };
enum { CHILDREN_FAULTS_FIELD = 11 };

// What the child sends if it does not get as far as the command.
struct child_failure {
    int code;
    enum { STEP_USER, STEP_LIBRARY, STEP_EXEC } step;
};

static bool become(const struct passwd *account)
{
    return initgroups(account->pw_name, account->pw_gid) == 0 && setgid(account->pw_gid) == 0 &&
           setuid(account->pw_uid) == 0 && setenv("HOME", account->pw_dir, 1) == 0 &&
           setenv("USER", account->pw_name, 1) == 0 && setenv("LOGNAME", account->pw_name, 1) == 0;
}

_Noreturn static void run_child(int channel_fd, char *const *arguments,
                                const struct passwd *account, const struct heap_injection *heap)
{
    char go;
    if (read(channel_fd, &go, 1) != 1)
        _exit(0);
    zone_address_advertise((u32)getppid());
    struct child_failure failure = { .step = STEP_USER };
    if (!account || become(account))
        failure.step = !heap || heap_injection_apply(heap, arguments[0]) ? STEP_EXEC : STEP_LIBRARY;
    if (failure.step == STEP_EXEC) {
        annotations_offer_collector();
        execvp(arguments[0], arguments);
    }
    failure.code = errno;
    send(channel_fd, &failure, sizeof(failure), MSG_NOSIGNAL);
    _exit(STATUS_NOT_FOUND);
}

// A tracer in this process shares our children with us, and their stops are not ours to take.
static bool reap(struct launch *launch, int *status)
{
    u32 pid = launch->pid;
    siginfo_t info = { 0 };
    struct rusage usage = { 0 }; // libc's waitid does not give it.
    if (syscall(SYS_waitid, P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT, &usage) < 0 ||
        !info.si_pid || info.si_code == CLD_TRAPPED)
        return false;
    launch->end = (struct command_end){
        .pid = pid,
        .got_sigkill = info.si_code == CLD_KILLED && info.si_status == SIGKILL,
        .had_children = procfs_stat_field(pid, CHILDREN_FAULTS_FIELD) != 0,
        .family_peak_bytes = (u64)usage.ru_maxrss << 10,
    };
    schedstat_process_ns(pid, &launch->end.cpu_ns);
    *status = info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
    waitid(P_PID, pid, &info, WEXITED | WNOHANG);
    return true;
}

// For a child that is about to exit.
static void await_end(struct launch *launch)
{
    siginfo_t info;
    for (int status; !reap(launch, &status);) {
        if (waitid(P_PID, launch->pid, &info, WEXITED | WNOWAIT) < 0 && errno != EINTR)
            break;
    }
    launch->pid = 0;
}

static const struct passwd *find_account(const char *user)
{
    const struct passwd *account = getpwnam(user);
    if (!account && *user && !user[strspn(user, "0123456789")])
        account = getpwuid((uid_t)strtoul(user, NULL, 10));
    return account;
}

struct error *launch_prepare(struct launch *launch, char *const *arguments, const char *user,
                             const int *streams, const struct heap_injection *heap)
{
    *launch = (struct launch){ .channel_fd = -1, .arguments = arguments };
    const struct passwd *account = user ? find_account(user) : NULL;
    if (user && !account)
        return error_new("there is no user \"%s\"", user);
    if (account && account->pw_uid == getuid())
        account = NULL;

    int channel[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) < 0)
        return error_from_errno("cannot start %s", arguments[0]);
    scoped(fd_close) int our_end = channel[0];
    scoped(fd_close) int child_end = channel[1];
    pid_t pid = fork();
    if (pid < 0)
        return error_from_errno("cannot start %s", arguments[0]);
    if (pid == 0) {
        close(our_end);
        for (int fd = 0; streams && fd <= STDERR_FILENO; fd++) {
            if (streams[fd] >= 0)
                dup2(streams[fd], fd);
        }
        run_child(child_end, arguments, account, heap);
    }
    signal(SIGCHLD, SIG_DFL); // Were it ignored, the status would be lost.
    launch->pid = (u32)pid;
    launch->channel_fd = take_fd(&our_end);
    return NULL;
}

static struct error *not_found(const char *name)
{
    struct error *err = error_new("cannot run %s: command not found", name);
    if (*name && !name[strspn(name, "0123456789")])
        return error_hint(err, "To attach to that process, give -p %s.", name);
    if (access(name, F_OK) == 0)
        return error_hint(err, "For the file in this folder, give \"%s%s\".",
                          text_ends_with(name, ".py") ? "python3 " : "./", name);
    return getenv("SUDO_UID") ? error_hint(err, "sudo has a PATH of its own; give the full path.")
                              : err;
}

struct error *launch_release(struct launch *launch, int *status)
{
    scoped(fd_close) int fd = take_fd(&launch->channel_fd);
    struct child_failure failure;
    // The child's end closes at its exec, or if a signal has ended it, which its status will tell.
    if (send(fd, "", 1, MSG_NOSIGNAL) != 1 ||
        recv(fd, &failure, sizeof(failure), MSG_WAITALL) != sizeof(failure))
        return NULL;

    await_end(launch);
    const char *name = launch->arguments[0];
    errno = failure.code;
    if (failure.step == STEP_USER)
        return error_from_errno("cannot switch user to run %s", name);
    if (failure.step == STEP_LIBRARY)
        return error_hint(error_from_errno("the user of %s cannot read " HEAP_LIBRARY_NAME, name),
                          "For --memory, install stackline where that user may read it.");
    *status = failure.code == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_RUNNABLE;
    if (failure.code == ENOENT && !strchr(name, '/'))
        return not_found(name);
    return error_from_errno("cannot run %s", name);
}

bool launch_ended(struct launch *launch, int *status)
{
    if (!launch->pid || !reap(launch, status))
        return false;
    launch->pid = 0;
    return true;
}

void launch_close(struct launch *launch)
{
    if (!launch->pid || launch->channel_fd < 0)
        return;
    fd_close(&launch->channel_fd);
    await_end(launch);
}

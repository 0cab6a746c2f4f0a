#include "cli/record/stop_conditions.h"

#include <errno.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/scope.h"
#include "record/recorder.h"

enum { SUSPENSION_DELAY_MS = 150, CHECK_INTERVAL_MS = 100 };

struct error *watch_open(struct watch *watch, u32 pid, struct launch *launch)
{
    *watch = (struct watch){ .signal_fd = -1, .pid = pid, .process_fd = -1, .launch = launch };
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    struct sigaction hang_up;
    if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN) // As under nohup.
        sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    // A write that cannot be done must be an error that we can report.
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    watch->signals = signals;
    watch->signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    if (watch->signal_fd < 0)
        return error_from_errno("signalfd");
    if (!pid)
        return NULL;
    watch->process_fd = (int)syscall(SYS_pidfd_open, pid, 0);
    bool has_failed = watch->process_fd < 0 && errno != ENOSYS && errno != EPERM;
    return has_failed ? error_from_errno("cannot watch process %u", pid) : NULL;
}

void watch_defer_suspension(struct watch *watch)
{
    sigaddset(&watch->signals, SIGTSTP);
    sigprocmask(SIG_BLOCK, &watch->signals, NULL);
    signalfd(watch->signal_fd, &watch->signals, 0);
}

// While the signal is pending, a SIGCONT takes it back.
void watch_suspend_soon(void)
{
    sigset_t suspension;
    sigemptyset(&suspension);
    sigaddset(&suspension, SIGTSTP);
    raise(SIGTSTP);
    poll(NULL, 0, SUSPENSION_DELAY_MS);
    sigprocmask(SIG_UNBLOCK, &suspension, NULL);
    sigprocmask(SIG_BLOCK, &suspension, NULL);
}

void watch_close(struct watch *watch)
{
    fd_close(&watch->signal_fd);
    fd_close(&watch->process_fd);
}

// Ctrl-C goes to the whole foreground group, and twice would mean more to many programs than once.
static bool reached_command(const struct signalfd_siginfo *info, u32 pid)
{
    return info->ssi_signo == SIGINT && info->ssi_code == SI_KERNEL &&
           getpgid((pid_t)pid) == getpgrp();
}

void watch_check(struct watch *watch)
{
    for (struct signalfd_siginfo info; read(watch->signal_fd, &info, sizeof(info)) > 0;) {
        if (info.ssi_signo == SIGTSTP) {
            watch_suspend_soon();
            continue;
        }
        watch->signal_count++;
        u32 pid = watch->launch ? watch->launch->pid : 0;
        if (pid && !reached_command(&info, pid))
            kill((pid_t)pid, (int)info.ssi_signo);
    }
    struct pollfd process = { watch->process_fd, POLLIN, 0 };
    if (watch->launch)
        watch->target_ended |= launch_ended(watch->launch, &watch->command_status);
    else if (watch->process_fd >= 0)
        watch->target_ended = poll(&process, 1, 0) > 0;
    else if (watch->pid)
        watch->target_ended = recorder_process_has_ended(watch->pid);
}

bool watch_says_stop(const struct watch *watch)
{
    return watch->target_ended || watch->signal_count > (watch->launch ? 1 : 0);
}

bool watch_await_command(struct watch *watch, u64 timeout_ns)
{
    for (u64 start_ns = clock_now_ns(); !watch->target_ended;) {
        u64 waited_ns = clock_now_ns() - start_ns;
        if (waited_ns >= timeout_ns)
            return false;
        struct pollfd fds[] = { { watch->signal_fd, POLLIN, 0 }, { watch->process_fd, POLLIN, 0 } };
        poll(fds, array_count(fds),
             (int)min_u64((timeout_ns - waited_ns) / NS_PER_MS + 1, CHECK_INTERVAL_MS));
        watch_check(watch);
    }
    return true;
}

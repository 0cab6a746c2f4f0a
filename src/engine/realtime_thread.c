#include "engine/realtime_thread.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SHORTEST_SLICE_NS (100 * NS_PER_US)

enum { CPU_LIMIT = 8192 };

// The kernel's struct sched_attr, whose header clashes with the C library's.
struct scheduling {
    u32 size, policy;
    u64 flags;
    s32 nice;
    u32 priority;
    u64 runtime_ns, deadline_ns, period_ns;
};

struct error *realtime_thread_start(pthread_t *thread, void *(*run)(void *), void *context)
{
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, SIGSEGV);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int code = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = code;
    return code ? error_from_errno("cannot start a thread") : NULL;
}

// From Linux 6.12, a thread that asks for short slices may preempt one that has long ones.
void realtime_thread_hurry(void)
{
    prctl(PR_SET_TIMERSLACK, NS_PER_US);
    struct scheduling scheduling = { 0 };
    if (syscall(SYS_sched_getattr, 0, &scheduling, sizeof(scheduling), 0) < 0 ||
        scheduling.policy != SCHED_OTHER)
        return;
    scheduling.runtime_ns = SHORTEST_SLICE_NS;
    syscall(SYS_sched_setattr, 0, &scheduling, 0);
}

bool realtime_thread_take_precedence(void)
{
    realtime_thread_hurry();
    struct sched_param lowest = { .sched_priority = sched_get_priority_min(SCHED_FIFO) };
    return pthread_setschedparam(pthread_self(), SCHED_FIFO, &lowest) == 0;
}

bool realtime_thread_pin(u32 cpu)
{
    cpu_set_t cpus[CPU_LIMIT / CPU_SETSIZE];
    CPU_ZERO_S(sizeof(cpus), cpus);
    CPU_SET_S(cpu, sizeof(cpus), cpus);
    return sched_setaffinity(0, sizeof(cpus), cpus) == 0;
}

void realtime_thread_unpin(void)
{
    cpu_set_t cpus[CPU_LIMIT / CPU_SETSIZE];
    if (sched_getaffinity(getpid(), sizeof(cpus), cpus) == 0)
        sched_setaffinity(0, sizeof(cpus), cpus);
}

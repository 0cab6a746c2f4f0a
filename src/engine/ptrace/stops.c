// How the tracer stops threads under --pause, and answers the stops that the kernel reports. A
// thread is traced only from just before its stop until the end of it.
//
// Stops are mostly just peeked at. One that has been waited for loses its signal if we are killed
// before we pass that on.
#include <errno.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "engine/ptrace/internal.h"

// To fall asleep and be woken takes longer than a thread on another CPU takes to stop.
#define SPIN_NS (100 * NS_PER_US)

// A new process is apt to run an exec, and would lose its privileges if we traced it just then.
#define YOUTH_NS (5 * NS_PER_MS)

// A thread has one tracer at a time. A debugger that finds us there fails, and a leak checker ends
// the program.
bool tracer_may_stop(const struct tracer *tracer, const struct traced_process *process)
{
    return tracer->options.may_pause && process->explained_ns >= YOUTH_NS &&
           !process->code.uses_ptrace && !process->is_debugger_fork;
}

static bool has_interrupted_thread(const struct traced_process *process)
{
    for (size_t i = 0; i < process->active.count; i++) {
        if (process->active.items[i]->is_interrupted)
            return true;
    }
    return false;
}

void tracer_interrupt(struct tracer *tracer, struct traced_thread *thread)
{
    // A seizure waits for an exec, and an exec waits for us to reap the threads that we trace.
    if (has_interrupted_thread(thread->process))
        return;
    // It may be ours already: a thread that we seized during its exec has had its id changed.
    bool is_refused =
        ptrace(PTRACE_SEIZE, (pid_t)thread->tid, NULL, (long)PTRACE_O_TRACEEXEC) < 0 &&
        errno != ESRCH;
    if (ptrace(PTRACE_INTERRUPT, (pid_t)thread->tid, NULL, NULL) < 0) {
        if (is_refused)
            tracer_give_up(tracer, thread, UNATTRIBUTED_FORBIDDEN);
        return;
    }
    thread->is_interrupted = true;
    thread->interrupted_ns = clock_now_ns();
    tracer->interrupted_count++;
    if (thread->state.cpu == (u32)sched_getcpu())
        return;
    for (u64 until_ns = thread->interrupted_ns + SPIN_NS; clock_now_ns() < until_ns;) {
        if (tracer_serve(tracer, thread->tid))
            return;
    }
}

static void on_exit_of(struct tracer *tracer, u32 tid)
{
    struct traced_thread *thread = tracer_find_thread(tracer, tid);
    if (thread) {
        tracer_read_times(thread, clock_now_ns());
        tracer_end_thread(tracer, thread);
    }
    // A command's status is for those who launched it.
    siginfo_t info;
    if (tid != tracer->options.target.pid)
        waitid(P_PID, tid, &info, WEXITED | WNOHANG | __WALL);
}

static void end_interruption(struct tracer *tracer, struct traced_thread *thread)
{
    if (!thread || !thread->is_interrupted)
        return;
    thread->stops++;
    thread->is_interrupted = false;
    tracer->interrupted_count--;
}

// The thread may have taken over the first one's id. The next look finds the new program.
static void on_exec(struct tracer *tracer, u32 tid)
{
    // The kernel obeys no request for a thread whose id has changed until this stop is waited for.
    siginfo_t info;
    waitid(P_PID, tid, &info, WSTOPPED | WNOHANG | __WALL);
    unsigned long former_tid = 0;
    ptrace(PTRACE_GETEVENTMSG, (pid_t)tid, NULL, &former_tid);
    end_interruption(tracer, tracer_find_thread(tracer, (u32)former_tid));
}

static void on_stop(struct tracer *tracer, u32 tid, int status)
{
    struct traced_thread *thread = tracer_find_thread(tracer, tid);
    end_interruption(tracer, thread);

    int event = status >> 8;
    long signal_number = status & 0xff;
    bool is_group_stop = event == PTRACE_EVENT_STOP && signal_number != SIGTRAP;
    struct taken_sample *sample = NULL;
    struct thread_registers registers;
    if (event == PTRACE_EVENT_EXEC) {
        on_exec(tracer, tid);
    } else if (!is_group_stop && thread_registers_read(tid, &registers)) {
        ptrace_thread_restart_call(tid, &registers);
        sample = thread ? tracer_copy(tracer, thread, &registers) : NULL;
    }
    ptrace(PTRACE_DETACH, (pid_t)tid, NULL, event ? 0 : signal_number);
    if (sample)
        tracer_submit(tracer, thread, sample);
}

bool tracer_serve(struct tracer *tracer, u32 tid)
{
    siginfo_t info = { 0 };
    if (waitid(tid ? P_PID : P_ALL, tid, &info,
               WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD) < 0 ||
        !info.si_pid)
        return false;
    if (info.si_code == CLD_TRAPPED)
        on_stop(tracer, (u32)info.si_pid, info.si_status);
    else
        on_exit_of(tracer, (u32)info.si_pid);
    return true;
}

// How the tracer stops threads, and answers the stops that the kernel reports.
//
// Stops are mostly just peeked at. One that has been waited for loses its signal if we are killed
// before we pass that on.
#include <errno.h>
#include <sched.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "capture/tracer_state.h"
#include "target/privileged_exec.h"

// To fall asleep and be woken takes longer than a thread on another CPU takes to stop.
#define SPIN_NS (100 * NS_PER_US)

// A debugger's child is traced within this much CPU time, if at all, and that fails if we have it.
#define DEBUGGER_FORK_NS (20 * NS_PER_MS)

bool tracer_seize(u32 tid, bool to_hold)
{
    long options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD;
    if (to_hold)
        options |= PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
    return ptrace(PTRACE_SEIZE, (pid_t)tid, NULL, options) == 0;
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
    if (!thread->process->is_held && has_interrupted_thread(thread->process))
        return;
    if (thread->process->is_debugger_fork && thread->tid == thread->process->pid &&
        thread->times.cpu_ns < DEBUGGER_FORK_NS) {
        tracer_write_off(tracer, thread, cpu_debt_overdue(&thread->debt, thread->times.cpu_ns));
        return;
    }
    // A thread has one tracer at a time, and a leak checker that finds us there ends the program.
    if (!thread->process->is_held && thread->process->code.uses_ptrace &&
        tracer_may_have_checker(tracer, thread->process))
        return;
    if (!thread->process->is_held && !tracer_seize(thread->tid, false)) {
        if (errno != ESRCH)
            tracer_give_up(tracer, thread, "it is privileged, or a debugger has it");
        return;
    }
    if (ptrace(PTRACE_INTERRUPT, (pid_t)thread->tid, NULL, NULL) < 0)
        return;
    thread->is_interrupted = true;
    tracer->interrupted_count++;
    if (thread->state.cpu == (u32)sched_getcpu())
        return;
    for (u64 until_ns = clock_now_ns() + SPIN_NS; clock_now_ns() < until_ns;) {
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
    // A command's status is for those who launched it, and the recording ends with it.
    siginfo_t info;
    if (tid == tracer->options.target.pid)
        tracer->target_has_ended = true;
    else
        waitid(P_PID, tid, &info, WEXITED | WNOHANG | __WALL);
}

static u32 event_message(u32 tid)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, (pid_t)tid, NULL, &message);
    return (u32)message;
}

// A thread other than the first takes over the first one's id, and brings its own CPU time.
static void take_over(struct tracer *tracer, struct traced_thread *thread, u32 former_tid)
{
    thread_meter_release(&thread->meter);
    u64 now_ns = clock_now_ns();
    thread_meter_times(&thread->meter, &thread->times);
    thread->debt = cpu_debt_new(tracer->period_ns, former_tid, now_ns, thread->times.cpu_ns);
}

static void on_exec(struct tracer *tracer, struct traced_thread *thread)
{
    struct traced_process *process = thread->process;
    // The kernel obeys no request for a thread whose id has changed until this stop is waited for.
    siginfo_t info;
    waitid(P_PID, thread->tid, &info, WSTOPPED | WNOHANG | __WALL);
    u32 former_tid = event_message(thread->tid);
    if (former_tid != thread->tid)
        take_over(tracer, thread, former_tid);
    tracer_note_exec(tracer, thread);

    bool was_denied = privileged_exec_was_denied(process->pid);
    if (was_denied && !privileged_exec_repeat(process->pid))
        event_queue_note(tracer->queue, "%s ran without its privileges, because it was traced",
                         thread->state.comm);
    if (!process->stack_top && geteuid() != 0)
        event_queue_note(tracer->queue,
                         "%s may not be read; if it is set-uid, it ran without its privileges",
                         thread->state.comm);
    if (was_denied || process->code.uses_ptrace)
        tracer_loosen(tracer, process);
}

// A wait that starts again has its whole timeout again, so a stream of ignored signals would keep
// an event loop from its timers. So it is not started again once its timeout has passed. It is the
// same wait if the thread has stopped and slept once since we last met it, and no more.
static void keep_timeout(struct traced_thread *thread, u64 timeout_ns)
{
    u64 now_ns = clock_now_ns();
    u64 waits = thread_meter_waits(&thread->meter);
    if (!thread->timeout.end_ns || thread->timeout.length_ns != timeout_ns ||
        waits > thread->timeout.waits + 2)
        thread->timeout.end_ns = now_ns + timeout_ns;
    thread->timeout.length_ns = timeout_ns;
    thread->timeout.waits = waits;
    if (now_ns >= thread->timeout.end_ns) {
        ptrace_thread_time_out(thread->tid);
        thread->timeout.end_ns = 0;
    }
}

// Our own stop must not show as an EINTR, and neither must a signal that is ignored, which wakes a
// thread only because it is traced.
static struct taken_sample *on_pause(struct tracer *tracer, struct traced_thread *thread, u32 tid,
                                     bool is_wanted)
{
    struct thread_registers registers;
    if (!ptrace_thread_registers(tid, &registers))
        return NULL;
    u64 timeout_ns = ptrace_thread_timeout_ns(&registers);
    if (ptrace_thread_restart_call(tid, &registers) && timeout_ns && thread)
        keep_timeout(thread, timeout_ns);
    else if (timeout_ns && thread && ptrace_thread_is_restarting(&registers))
        thread->timeout.waits++; // A signal and a sample, one after the other, in the same wait.
    return is_wanted ? tracer_copy(tracer, thread, &registers) : NULL;
}

static void on_stop(struct tracer *tracer, u32 tid, int status)
{
    // A new thread's first stop may come before its parent's report of it.
    struct traced_thread *thread = tracer_add_born(tracer, tid, !tracer->on_request);
    bool was_interrupted = thread && thread->is_interrupted;
    if (thread) {
        thread->stops++;
        thread->is_interrupted = false;
        tracer->interrupted_count -= was_interrupted;
    }

    int event = status >> 8;
    long signal_number = status & 0xff;
    bool is_group_stop = event == PTRACE_EVENT_STOP && signal_number != SIGTRAP;
    struct taken_sample *sample = NULL;
    if (event == PTRACE_EVENT_EXEC && thread)
        on_exec(tracer, thread);
    else if (event >= PTRACE_EVENT_FORK && event <= PTRACE_EVENT_CLONE)
        tracer_add_born(tracer, event_message(tid), true);
    else if (!is_group_stop)
        sample = on_pause(tracer, thread, tid, was_interrupted);

    bool is_held = thread && thread->process->is_held;
    ptrace(!is_held        ? PTRACE_DETACH
           : is_group_stop ? PTRACE_LISTEN
                           : PTRACE_CONT,
           (pid_t)tid, NULL, event ? 0 : signal_number);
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

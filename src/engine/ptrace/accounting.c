// How the tracer accounts for the CPU time that it has no stack for. The kernel counts that of each
// living thread, of each process with its past threads, and of the children that it has reaped.
#include "base/clock.h"
#include "engine/ptrace/internal.h"

// In periods, beyond the lag of the kernel's count: what a stack may stand for of the time between
// two looks, and of that in which the thread was looked for but not met on a CPU.
enum { UNSEEN_LIMIT = 2, BACKLOG_LIMIT = 8 };

// On top of both, since we may have to wait for the turns of other threads.
#define TURN_NS (8 * NS_PER_MS)

static void report(struct tracer *tracer, u32 pid, u32 tid, u64 cpu_ns,
                   enum unattributed_cause cause)
{
    event_queue_push(tracer->queue, (struct queued_event){ QUEUED_UNATTRIBUTED, clock_now_ns(), pid,
                                                           tid, .cpu_ns = cpu_ns, .cause = cause });
}

void tracer_write_off(struct tracer *tracer, struct traced_thread *thread, u64 samples,
                      enum unattributed_cause cause)
{
    if (!samples)
        return;
    sample_budget_pay(&thread->budget, samples, clock_now_ns(), thread->times.cpu_ns);
    report(tracer, thread->process->pid, thread->tid, samples * tracer->period_ns, cause);
    if (cause != UNATTRIBUTED_NO_PAUSE && cause != UNATTRIBUTED_SHORT_THREADS)
        event_queue_lose(tracer->queue, samples);
}

void tracer_give_up(struct tracer *tracer, struct traced_thread *thread,
                    enum unattributed_cause cause)
{
    u64 overdue = sample_budget_overdue(&thread->budget, thread->times.cpu_ns);
    thread->hindrance = cause;
    if (overdue && cause == UNATTRIBUTED_FORBIDDEN && !thread->process->was_given_up) {
        thread->process->was_given_up = true;
        event_queue_note(tracer->queue,
                         "%s cannot be sampled: it is privileged, or a debugger has it",
                         thread->state.comm);
    }
    tracer_write_off(tracer, thread, overdue, cause);
}

static u64 periods_beyond(const struct tracer *tracer, u64 periods, u64 limit)
{
    return periods - min_u64(periods, limit + (tracer->lag_ns + TURN_NS) / tracer->period_ns);
}

void tracer_limit_budget(struct tracer *tracer, struct traced_thread *thread, u64 unseen_ns)
{
    u64 overdue = sample_budget_overdue(&thread->budget, thread->times.cpu_ns);
    u64 missed =
        min_u64(periods_beyond(tracer, unseen_ns / tracer->period_ns, UNSEEN_LIMIT), overdue);
    bool is_barred =
        thread->hindrance == UNATTRIBUTED_NO_PAUSE || thread->hindrance == UNATTRIBUTED_FORBIDDEN;
    tracer_write_off(tracer, thread, missed, is_barred ? thread->hindrance : UNATTRIBUTED_LATE);
    tracer_write_off(tracer, thread, periods_beyond(tracer, overdue - missed, BACKLOG_LIMIT),
                     thread->hindrance);
}

void tracer_count_children(struct traced_process *process, u64 children_ns)
{
    if (children_ns <= process->children_ns)
        return;
    process->unattributed_ns += (s64)(children_ns - process->children_ns);
    process->children_ns = children_ns;
}

static void settle_process(struct tracer *tracer, struct traced_process *process)
{
    if (process->unattributed_ns < (s64)tracer->period_ns || process->is_prelude)
        return;
    report(tracer, process->pid, process->pid, (u64)process->unattributed_ns,
           UNATTRIBUTED_SHORT_THREADS);
    process->unattributed_ns = 0;
}

void tracer_finish_thread_accounting(struct tracer *tracer, struct traced_thread *thread)
{
    if (thread->hindrance != UNATTRIBUTED_SHORT_THREADS)
        tracer_give_up(tracer, thread, thread->hindrance);
    thread->process->unattributed_ns += (s64)(thread->times.cpu_ns - thread->budget.paid_ns);
}

// Whoever reaps it is charged with all of its time, and so is credited with what has been charged.
static void credit_parent(struct tracer *tracer, size_t index)
{
    const struct traced_process *process = tracer->processes.items[index];
    s64 charged_ns = (s64)(process->explained_ns + process->children_ns) - process->unattributed_ns;
    if (process->pid == tracer->options.target.pid) {
        tracer->reaped_ns += (u64)charged_ns;
        return;
    }
    while (index--) {
        struct traced_process *parent = tracer->processes.items[index];
        if (parent->pid == process->parent_pid) {
            parent->unattributed_ns -= charged_ns;
            return;
        }
    }
}

// Children come first, since their parents may have ended too.
void tracer_settle(struct tracer *tracer)
{
    for (size_t i = tracer->processes.count; i--;) {
        settle_process(tracer, tracer->processes.items[i]);
        if (!tracer->processes.items[i]->live_threads)
            credit_parent(tracer, i);
    }
}

void tracer_start_accounting(struct tracer *tracer)
{
    tracer->reaped_ns = schedstat_reaped_ns();
}

void tracer_finish_accounting(struct tracer *tracer)
{
    for (size_t i = 0; i < tracer->processes.count; i++) {
        struct traced_process *process = tracer->processes.items[i];
        for (size_t j = 0; j < process->threads.count; j++) {
            if (!process->threads.items[j]->is_gone)
                tracer_finish_thread_accounting(tracer, process->threads.items[j]);
        }
    }
    tracer_settle(tracer);
    const struct target *target = &tracer->options.target;
    u64 total_ns = schedstat_reaped_ns();
    if (target->kind == TARGET_COMMAND && tracer->target_has_ended && total_ns > tracer->reaped_ns)
        report(tracer, target->pid, target->pid, total_ns - tracer->reaped_ns,
               UNATTRIBUTED_SHORT_THREADS);
}

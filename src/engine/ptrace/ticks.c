// How the tracer finds the threads that are owed a sample. It looks only at those that have run
// lately. That one of the others has woken shows in the CPU time of its process.
#include "base/clock.h"
#include "engine/ptrace/internal.h"

// How long a thread stays active without running: a new one, one that has been sampled, and one
// that is still owed samples. What it did before that is too long ago to be paid for now.
#define NEW_PATIENCE_NS (3 * NS_PER_MS)
#define PATIENCE_NS (100 * NS_PER_MS)
#define CREDITOR_PATIENCE_NS NS_PER_S

// Searching the idle threads of a process gets no more than this share of our time.
enum { SEARCH_SHARE = 20, METER_FDS = 2 };

void tracer_activate(struct tracer *tracer, struct traced_thread *thread)
{
    thread->is_active = true;
    thread->progressed_ns = clock_now_ns();
    vector_push(&thread->process->active, thread);
    if (tracer->spare_fds >= METER_FDS) {
        schedstat_hold(&thread->meter);
        thread->holds_meter = true;
        tracer->spare_fds -= METER_FDS;
    }
}

void tracer_deactivate(struct tracer *tracer, struct traced_thread *thread)
{
    traced_threads *active = &thread->process->active;
    for (size_t i = active->count; thread->is_active && i--;) {
        if (active->items[i] == thread) {
            active->items[i] = active->items[--active->count];
            thread->is_active = false;
        }
    }
    tracer->spare_fds += thread->holds_meter ? METER_FDS : 0;
    thread->holds_meter = false;
    schedstat_release(&thread->meter);
}

bool tracer_read_times(struct traced_thread *thread, u64 now_ns)
{
    struct thread_times times;
    if (!schedstat_times(&thread->meter, &times))
        return false;
    if (times.cpu_ns > thread->times.cpu_ns)
        thread->process->explained_ns += times.cpu_ns - thread->times.cpu_ns;
    if (times.cpu_ns != thread->times.cpu_ns || times.arrivals != thread->times.arrivals)
        thread->progressed_ns = thread->looked_ns;
    thread->times = times;
    thread->looked_ns = now_ns;
    return true;
}

// The kernel's count lags behind a thread that is on a CPU, so this assumes that it is.
static u64 likely_cpu_ns(const struct tracer *tracer, const struct traced_thread *thread)
{
    return thread->times.cpu_ns +
           min_u64(thread->looked_ns - min_u64(thread->progressed_ns, thread->looked_ns),
                   tracer->lag_ns);
}

static void look_at_sleeper(struct tracer *tracer, struct traced_thread *thread, u64 now_ns)
{
    sample_budget_pay(&thread->budget, 0, now_ns, thread->times.cpu_ns);
    u64 overdue = sample_budget_overdue(&thread->budget, thread->times.cpu_ns);
    u64 patience_ns = overdue               ? CREDITOR_PATIENCE_NS
                      : thread->was_sampled ? PATIENCE_NS
                                            : NEW_PATIENCE_NS;
    if (now_ns < thread->progressed_ns + patience_ns + tracer->period_ns)
        return;
    tracer_write_off(tracer, thread, overdue, thread->hindrance);
    tracer_deactivate(tracer, thread);
}

// A thread other than the first that runs an exec takes over the first one's id, and brings its own
// CPU time.
static void note_new_program(struct tracer *tracer, struct traced_thread *thread, u64 before_ns)
{
    bool had_others = thread->process->live_threads > 1;
    tracer_note_exec(tracer, thread);
    if (had_others || thread->times.cpu_ns < before_ns) {
        thread->process->explained_ns -=
            thread->times.cpu_ns - min_u64(before_ns, thread->times.cpu_ns);
        thread->budget = sample_budget_new(tracer->period_ns, thread->tid, thread->looked_ns,
                                           thread->times.cpu_ns);
    } else {
        tracer_limit_budget(tracer, thread, thread->times.cpu_ns - before_ns);
    }
}

static void look_at(struct tracer *tracer, struct traced_thread *thread, u64 now_ns)
{
    struct thread_times before = thread->times;
    bool exists = tracer_read_times(thread, now_ns);
    bool has_not_run = before.arrivals && before.arrivals == thread->times.arrivals &&
                       before.cpu_ns == thread->times.cpu_ns;
    if (exists && (thread->state.state == 'R' || !has_not_run))
        exists = schedstat_state(&thread->meter, &thread->state);

    if (exists) {
        tracer_count_children(thread->process, thread->state.children_ns);
        thread->process->parent_pid = thread->state.parent_pid;
    }
    if (thread->times.cpu_ns < before.cpu_ns || (exists && tracer_has_new_program(thread)))
        note_new_program(tracer, thread, before.cpu_ns);
    else if (!thread->process->is_prelude)
        tracer_limit_budget(tracer, thread, thread->times.cpu_ns - before.cpu_ns);

    if (!exists || thread->state.state == 'Z' || thread->state.state == 'X') {
        tracer_announce_command(tracer, thread->process);
        if (thread->process->live_threads == 1)
            tracer_add_missing_threads(tracer, thread->process);
        if (!thread->is_interrupted)
            tracer_end_thread(tracer, thread);
    } else if (thread->state.state != 'R') {
        look_at_sleeper(tracer, thread, now_ns);
    } else if (sample_budget_due(&thread->budget, now_ns, likely_cpu_ns(tracer, thread))) {
        vector_push(&tracer->due, thread);
    }
}

static void search_idle_threads(struct tracer *tracer, struct traced_process *process, u64 now_ns)
{
    u64 start_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    tracer_add_missing_threads(tracer, process);
    for (size_t i = 0; i < process->threads.count; i++) {
        struct traced_thread *thread = process->threads.items[i];
        u64 before_ns = thread->times.cpu_ns;
        if (thread->is_active || thread->is_gone ||
            (tracer_read_times(thread, now_ns) && thread->times.cpu_ns == before_ns))
            continue;
        tracer_activate(tracer, thread);
        thread->state.state = 'R';
        look_at(tracer, thread, now_ns);
    }
    u64 cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
    process->next_search_ns = now_ns + SEARCH_SHARE * cost_ns;
}

static void look_at_process(struct tracer *tracer, struct traced_process *process, u64 now_ns)
{
    u64 total_ns = 0;
    bool exists = schedstat_process_ns(process->pid, &total_ns);

    // A look may take threads out of the list, and moves the last one into their place.
    for (size_t i = process->active.count; i--;) {
        if (i < process->active.count)
            look_at(tracer, process->active.items[i], now_ns);
    }
    bool is_unexplained = total_ns > process->explained_ns + tracer->period_ns / 16;
    if (process->live_threads &&
        (!exists || (is_unexplained && now_ns >= process->next_search_ns))) {
        search_idle_threads(tracer, process, now_ns);
        // The rest was used by threads that are gone.
        if (process->live_threads && total_ns > process->explained_ns) {
            process->unattributed_ns += (s64)(total_ns - process->explained_ns);
            process->explained_ns = total_ns;
        }
    }
}

void tracer_look(struct tracer *tracer)
{
    tracer_search_newborn(tracer);
    tracer->due.count = 0;
    for (size_t i = 0; i < tracer->processes.count; i++)
        look_at_process(tracer, tracer->processes.items[i], clock_now_ns());
}

void tracer_look_closely(struct tracer *tracer, u32 pid)
{
    tracer_look(tracer);
    struct traced_process *process = tracer_find_process(tracer, pid);
    if (process)
        search_idle_threads(tracer, process, clock_now_ns());
}

static int compare_last_stops(const void *a, const void *b)
{
    return compare_u64((*(struct traced_thread *const *)a)->interrupted_ns,
                       (*(struct traced_thread *const *)b)->interrupted_ns);
}

void tracer_sample_due(struct tracer *tracer)
{
    // A thread that is slow to stop, as on our own CPU, costs its siblings a tick, so they rotate.
    vector_sort(&tracer->due, compare_last_stops);
    size_t others = 0;
    for (size_t i = 0; i < tracer->due.count; i++) {
        struct traced_thread *thread = tracer->due.items[i];
        if (thread->is_gone || thread->is_interrupted || thread->process->is_prelude)
            continue;
        if (tracer_may_stop(tracer, thread->process))
            tracer_interrupt(tracer, thread);
        else
            tracer->due.items[others++] = thread;
        // None must stay stopped while we wait for the next.
        if (tracer->interrupted_count && i + 1 < tracer->due.count)
            tracer_serve(tracer, 0);
    }
    tracer->due.count = others;
    tracer_preempt(tracer, &tracer->due);
}

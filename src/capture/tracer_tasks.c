// The tracer's tables of processes and threads, and how they get into them.
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "capture/obstacle.h"
#include "capture/tracer_state.h"
#include "target/procfs.h"

enum { ATTACH_ROUND_LIMIT = 16, NEWBORN_LIMIT = 1024 };

struct traced_thread *tracer_find_thread(const struct tracer *tracer, u32 tid)
{
    struct traced_thread **found = map_find(&tracer->by_tid, &tid);
    return found ? *found : NULL;
}

static struct traced_process *find_process(const struct tracer *tracer, u32 pid)
{
    struct traced_process **found = map_find(&tracer->by_pid, &pid);
    return found ? *found : NULL;
}

static void announce(struct tracer *tracer, struct queued_event event, const char *comm)
{
    if (tracer->on_request)
        return;
    event.text = comm ? text_copy(comm) : NULL;
    event_queue_push(tracer->queue, event);
}

static bool read_living(u32 tid, struct procfs_status *status)
{
    return procfs_status(tid, status) && status->state != 'Z' && status->state != 'X';
}

// The last field of loadavg is the id that was given out last in our PID namespace.
static u32 read_newest_id(const struct tracer *tracer)
{
    char text[128] = { 0 };
    bool readable = pread(tracer->newest_id_fd, text, sizeof(text) - 1, 0) > 0;
    const char *field = readable ? strrchr(text, ' ') : NULL;
    return field ? (u32)strtoul(field, NULL, 10) : 0;
}

void tracer_loosen(struct tracer *tracer, struct traced_process *process)
{
    process->is_held = false;
    if (tracer->newest_id_fd >= 0)
        return;
    tracer->newest_id_fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    tracer->newest_id = tracer->searched_id = read_newest_id(tracer);
}

static struct traced_process *add_process(struct tracer *tracer, const struct procfs_status *status,
                                          bool is_held)
{
    struct traced_process *process = memory_new(struct traced_process);
    process->pid = status->pid;
    process->inner_pid = status->inner_pid;
    process->uid = status->uid;
    process->is_held = is_held;
    process->checked_id = process->newest_id = status->pid;
    process->has_gone_threads = true; // So that it is freed if it never gets a thread.
    process->code = code_watch_new(status->pid);
    if (!is_held)
        tracer_loosen(tracer, process);
    vector_push(&tracer->processes, process);
    *(struct traced_process **)map_insert(&tracer->by_pid, &process->pid, NULL) = process;
    return process;
}

// It is owed samples for as much of its CPU time as can lie after `since_ns`.
static struct traced_thread *add_thread(struct tracer *tracer, struct traced_process *process,
                                        u32 tid, u32 inner_tid, u64 since_ns)
{
    struct traced_thread *thread = memory_new(struct traced_thread);
    thread->process = process;
    thread->tid = tid;
    thread->inner_tid = inner_tid;
    thread->meter = thread_meter_of(tid);
    vector_push(&process->threads, thread);
    process->live_threads++;
    *(struct traced_thread **)map_insert(&tracer->by_tid, &tid, NULL) = thread;
    tracer_activate(tracer, thread);

    u64 now_ns = thread->sampled_ns = thread->looked_ns = clock_now_ns();
    tracer_read_times(thread, now_ns);
    thread_meter_state(&thread->meter, &thread->state);
    if (!process->stack_top) {
        process->code_start = thread->state.code_start;
        process->stack_top = thread->state.stack_top;
    }
    u64 owed_ns = min_u64(thread->times.cpu_ns, now_ns - min_u64(since_ns, now_ns));
    thread->debt = cpu_debt_new(tracer->period_ns, now_ns + tid, now_ns - owed_ns,
                                thread->times.cpu_ns - owed_ns);
    return thread;
}

struct traced_thread *tracer_add_born(struct tracer *tracer, u32 tid, bool is_traced)
{
    struct procfs_status status;
    if (tracer_find_thread(tracer, tid) || !read_living(tid, &status))
        return tracer_find_thread(tracer, tid);
    struct traced_process *process = find_process(tracer, status.pid);
    const struct traced_process *origin = process ? process : find_process(tracer, status.ppid);
    if (!is_traced && (!origin || origin->is_held || (!process && tracer->on_request)))
        return NULL;

    if (!process) {
        process = add_process(tracer, &status, is_traced);
        process->is_debugger_fork =
            !is_traced && (origin->code.uses_ptrace || origin->is_debugger_fork);
    }
    announce(tracer,
             (struct queued_event){ QUEUED_FORK, clock_now_ns(), status.pid, tid,
                                    .parent_pid = tid == status.pid ? status.ppid : status.pid },
             status.comm);
    struct traced_thread *thread = add_thread(tracer, process, tid, status.inner_tid, 0);
    // By the time that it is found, it may have left its parent's program.
    if (!is_traced && tid == status.pid && process->stack_top != origin->stack_top)
        tracer_note_exec(tracer, thread);
    return thread;
}

void tracer_add_missing_threads(struct tracer *tracer, struct traced_process *process)
{
    scoped(vector_release) u32_vector tids = { 0 };
    procfs_threads(process->pid, &tids);
    for (size_t i = 0; i < tids.count; i++)
        tracer_add_born(tracer, tids.items[i], false);
}

// Ids are given out in order, so the new ones are those up to the newest. Each is tried on two
// ticks, since it shows in /proc only a little later.
void tracer_search_newborn(struct tracer *tracer)
{
    if (tracer->newest_id_fd < 0 || !tracer->processes.count)
        return;
    u32 newest_id = read_newest_id(tracer);
    if (newest_id - tracer->searched_id <= NEWBORN_LIMIT) {
        for (u32 id = tracer->searched_id + 1; id <= newest_id; id++)
            tracer_add_born(tracer, id, false);
        tracer->searched_id = tracer->newest_id;
    } else {
        scoped(vector_release) u32_vector pids = { 0 };
        if (!tracer->on_request)
            procfs_family(tracer->options.target.pid, &pids);
        for (size_t i = 0; i < pids.count; i++)
            tracer_add_born(tracer, pids.items[i], false);
        tracer->searched_id = newest_id;
    }
    tracer->newest_id = newest_id;
}

// It runs as a child that, unlike those of fork and posix_spawn, sends no signal at its exit.
static bool is_leak_checker(u32 id, const struct traced_process *process)
{
    struct thread_meter meter = thread_meter_of(id);
    struct thread_stat stat;
    return thread_meter_state(&meter, &stat) && stat.parent_pid == process->pid &&
           !stat.exit_signal && stat.state != 'Z';
}

// One that is not in /proc yet has its parent still inside clone, where a stop comes in time.
bool tracer_may_have_checker(const struct tracer *tracer, struct traced_process *process)
{
    if (process->checker_pid && is_leak_checker(process->checker_pid, process))
        return true;
    process->checker_pid = 0;
    u32 newest_id = read_newest_id(tracer);
    u32 count = (u32)min_u64(newest_id - process->checked_id, min_u64(newest_id, NEWBORN_LIMIT));
    process->checked_id = process->newest_id;
    process->newest_id = newest_id;
    for (u32 id = newest_id - count + 1; id <= newest_id; id++) {
        if (is_leak_checker(id, process)) {
            process->checker_pid = id;
            return true;
        }
    }
    return count && read_newest_id(tracer) != newest_id;
}

static struct traced_process *add_running_process(struct tracer *tracer, u32 tid,
                                                  const struct procfs_status *status)
{
    struct traced_process *process = add_process(tracer, status, true);
    const struct target *target = &tracer->options.target;
    bool is_prelude = target->kind == TARGET_COMMAND && !tracer->on_request;
    if (!is_prelude) {
        announce(tracer, (struct queued_event){ .kind = QUEUED_ADOPT, .pid = process->pid }, NULL);
        struct traced_thread probe = { .process = process, .tid = tid };
        tracer_update_code(tracer, &probe, clock_now_ns(), false);
    }
    if (tracer->on_request || tracer->options.nonblocking || process->code.uses_ptrace)
        tracer_loosen(tracer, process);
    return process;
}

// Adds a process that was there before, or those of its threads that are not yet known. A thread
// that cannot be seized is gone, or is ours already and will show with its first stop. False, with
// errno set, if none can be.
static bool add_running(struct tracer *tracer, u32 pid, u64 since_ns)
{
    scoped(vector_release) u32_vector tids = { 0 };
    procfs_threads(pid, &tids);
    struct traced_process *process = find_process(tracer, pid);
    int refusal = ESRCH;
    for (size_t i = 0; i < tids.count; i++) {
        struct procfs_status status;
        u32 tid = tids.items[i];
        if (tracer_find_thread(tracer, tid) || !read_living(tid, &status))
            continue;
        if (!process)
            process = add_running_process(tracer, tid, &status);
        if (!process->is_held || tracer_seize(tid, true))
            add_thread(tracer, process, tid, status.inner_tid, since_ns);
        else
            refusal = errno;
    }
    errno = refusal;
    return process && process->live_threads;
}

// A thread may start another before we have seized it, so this goes on until a round finds no new
// one. If new ones never stop coming, by then they come from threads that we hold.
struct error *tracer_attach(struct tracer *tracer)
{
    const struct target *target = &tracer->options.target;
    if (!add_running(tracer, target->pid, UINT64_MAX))
        return obstacle_to_ptrace(target, errno);

    scoped(vector_release) u32_vector pids = { 0 };
    size_t known = target->kind == TARGET_COMMAND ? tracer->by_tid.count : 0;
    for (u32 round = 0; round < ATTACH_ROUND_LIMIT && known != tracer->by_tid.count; round++) {
        known = tracer->by_tid.count;
        pids.count = 0;
        procfs_family(target->pid, &pids);
        for (size_t i = 0; i < pids.count; i++) {
            u32 pid = pids.items[i];
            if (pid != (u32)getpid() && !add_running(tracer, pid, UINT64_MAX) && errno == EPERM &&
                !round)
                event_queue_note(tracer->queue, "process %u is left out: it may not be traced",
                                 pid);
        }
    }
    return NULL;
}

void tracer_accept(struct tracer *tracer, struct hand_over order)
{
    struct traced_process *process = find_process(tracer, order.pid);
    for (size_t i = 0; process && i < process->threads.count; i++)
        tracer_end_thread(tracer, process->threads.items[i]);
    if (order.is_wanted)
        add_running(tracer, order.pid, order.since_ns);
}

// The thread is the only one that is left, and has the process's id.
void tracer_note_exec(struct tracer *tracer, struct traced_thread *thread)
{
    struct traced_process *process = thread->process;
    for (size_t i = 0; i < process->threads.count; i++) {
        if (process->threads.items[i] != thread)
            tracer_end_thread(tracer, process->threads.items[i]);
    }
    thread_meter_state(&thread->meter, &thread->state);
    process->code_start = thread->state.code_start;
    process->stack_top = thread->state.stack_top;
    code_watch_free(&process->code);
    process->code = code_watch_new(process->pid);
    process->is_debugger_fork = false;
    process->samples = 0;
    process->unloaded_ns = 0;
    map_free(&process->named_code);
    vector_free(&thread->python.pages);
    thread->python = (struct python_habits){ 0 };
    thread->thread_pointer = thread->stack_top = 0;
    thread->sampled_ns = clock_now_ns();
    if (tracer->on_request)
        return;

    struct procfs_status status;
    if (procfs_status(process->pid, &status))
        process->uid = status.uid;
    struct queued_event event = { QUEUED_EXEC, thread->sampled_ns, process->pid,
                                  .inner_pid = process->inner_pid };
    procfs_read(process->pid, "cmdline", &event.arguments);
    announce(tracer, event, thread->state.comm);
    tracer_update_code(tracer, thread, thread->sampled_ns, false);
}

void tracer_end_thread(struct tracer *tracer, struct traced_thread *thread)
{
    struct traced_process *process = thread->process;
    if (thread->is_gone)
        return;
    // The last period is mostly spent on the way out, where no thread can be stopped.
    u64 overdue = cpu_debt_overdue(&thread->debt, thread->times.cpu_ns);
    tracer_write_off(tracer, thread, overdue - (overdue > 0));
    tracer_deactivate(tracer, thread);
    tracer->interrupted_count -= thread->is_interrupted;
    thread->is_interrupted = false;
    thread->is_gone = process->has_gone_threads = true;
    map_remove(&tracer->by_tid, &thread->tid);
    announce(tracer,
             (struct queued_event){ QUEUED_EXIT, clock_now_ns(), process->pid, .tid = thread->tid },
             NULL);
    if (!--process->live_threads)
        map_remove(&tracer->by_pid, &process->pid);
}

static void sweep_threads(struct traced_process *process)
{
    size_t kept = 0;
    for (size_t i = 0; i < process->threads.count; i++) {
        struct traced_thread *thread = process->threads.items[i];
        if (thread->is_gone) {
            vector_free(&thread->python.pages);
            free(thread);
        } else {
            process->threads.items[kept++] = thread;
        }
    }
    process->threads.count = kept;
    process->has_gone_threads = false;
}

void tracer_sweep(struct tracer *tracer)
{
    size_t kept = 0;
    for (size_t i = 0; i < tracer->processes.count; i++) {
        struct traced_process *process = tracer->processes.items[i];
        if (process->has_gone_threads)
            sweep_threads(process);
        if (process->live_threads) {
            tracer->processes.items[kept++] = process;
            continue;
        }
        if (find_process(tracer, process->pid) == process)
            map_remove(&tracer->by_pid, &process->pid);
        code_watch_free(&process->code);
        map_free(&process->named_code);
        vector_free(&process->threads);
        vector_free(&process->active);
        free(process);
    }
    tracer->processes.count = kept;
}

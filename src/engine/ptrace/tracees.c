// The tracer's tables of processes and threads, and how they get into them.
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "engine/explain_denial.h"
#include "engine/ptrace/internal.h"
#include "target/proc/procfs.h"

enum { NEWBORN_LIMIT = 1024 };

struct traced_thread *tracer_find_thread(const struct tracer *tracer, u32 tid)
{
    struct traced_thread **found = map_find(&tracer->by_tid, &tid);
    return found ? *found : NULL;
}

struct traced_process *tracer_find_process(const struct tracer *tracer, u32 pid)
{
    struct traced_process **found = map_find(&tracer->by_pid, &pid);
    return found ? *found : NULL;
}

static void announce(struct tracer *tracer, struct queued_event event, const char *comm)
{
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

static void remember_program(struct traced_process *process, const struct thread_stat *state)
{
    process->code_start = state->code_start;
    process->stack_top = state->stack_top;
    memcpy(process->comm, state->comm, sizeof(process->comm));
}

static struct traced_process *add_process(struct tracer *tracer, const struct procfs_status *status)
{
    struct traced_process *process = alloc_new(struct traced_process);
    process->pid = status->pid;
    process->parent_pid = status->ppid;
    process->inner_pid = status->inner_pid;
    process->uid = status->uid;
    process->code = maps_poller_new(status->pid);
    vector_push(&tracer->processes, process);
    *(struct traced_process **)map_insert(&tracer->by_pid, &process->pid, NULL) = process;
    return process;
}

// It is owed samples for as much of its CPU time as can lie after `since_ns`.
static struct traced_thread *add_thread(struct tracer *tracer, struct traced_process *process,
                                        u32 tid, u32 inner_tid, u64 since_ns)
{
    struct traced_thread *thread = alloc_new(struct traced_thread);
    thread->process = process;
    thread->tid = tid;
    thread->inner_tid = inner_tid;
    thread->meter = schedstat_of(tid);
    thread->hindrance = UNATTRIBUTED_SHORT_THREADS;
    vector_push(&process->threads, thread);
    process->live_threads++;
    *(struct traced_thread **)map_insert(&tracer->by_tid, &tid, NULL) = thread;
    tracer_activate(tracer, thread);

    u64 now_ns = thread->looked_ns = clock_now_ns();
    tracer_read_times(thread, now_ns);
    schedstat_state(&thread->meter, &thread->state);
    if (!process->code_start)
        remember_program(process, &thread->state);
    u64 owed_ns = min_u64(thread->times.cpu_ns, now_ns - min_u64(since_ns, now_ns));
    thread->budget = sample_budget_new(tracer->period_ns, now_ns + tid, now_ns - owed_ns,
                                       thread->times.cpu_ns - owed_ns);
    return thread;
}

// A thread or a process that has appeared, if it is the target's.
static void add_born(struct tracer *tracer, u32 tid)
{
    struct procfs_status status;
    if (tracer_find_thread(tracer, tid) || !read_living(tid, &status))
        return;
    struct traced_process *process = tracer_find_process(tracer, status.pid);
    const struct traced_process *origin = process ?: tracer_find_process(tracer, status.ppid);
    if (!origin || origin->is_prelude)
        return;

    if (!process) {
        process = add_process(tracer, &status);
        process->is_debugger_fork = origin->code.uses_ptrace || origin->is_debugger_fork;
    }
    announce(tracer,
             (struct queued_event){ QUEUED_FORK, clock_now_ns(), status.pid, tid,
                                    .parent_pid = tid == status.pid ? status.ppid : status.pid },
             status.comm);
    struct traced_thread *thread = add_thread(tracer, process, tid, status.inner_tid, 0);
    // By the time that it is found, it may have left its parent's program.
    if (tid == status.pid && process->stack_top != origin->stack_top)
        tracer_note_exec(tracer, thread);
}

// Its first thread was over before it was seen to begin.
void tracer_announce_command(struct tracer *tracer, struct traced_process *process)
{
    char *const *arguments = tracer->options.target.arguments;
    if (!process->is_prelude || !arguments)
        return;
    struct queued_event event = { QUEUED_EXEC, clock_now_ns(), process->pid,
                                  .inner_pid = process->inner_pid };
    for (char *const *word = arguments; *word; word++)
        buffer_add(&event.arguments, *word, strlen(*word) + 1);
    announce(tracer, event, text_base_name(*arguments));
    process->is_prelude = false;
}

void tracer_add_missing_threads(struct tracer *tracer, struct traced_process *process)
{
    scoped(vector_release) u32_vector tids = { 0 };
    procfs_threads(process->pid, &tids);
    for (size_t i = 0; i < tids.count; i++)
        add_born(tracer, tids.items[i]);
}

// Ids are given out in order, so the new ones are those up to the newest. Each is tried on two
// ticks, since it shows in /proc only a little later.
void tracer_search_newborn(struct tracer *tracer)
{
    u32 newest_id = read_newest_id(tracer);
    if (newest_id - tracer->searched_id <= NEWBORN_LIMIT) {
        for (u32 id = tracer->searched_id + 1; id <= newest_id; id++)
            add_born(tracer, id);
        tracer->searched_id = tracer->newest_id;
    } else {
        scoped(vector_release) u32_vector pids = { 0 };
        procfs_family(tracer->options.target.pid, &pids);
        for (size_t i = 0; i < pids.count; i++)
            add_born(tracer, pids.items[i]);
        tracer->searched_id = newest_id;
    }
    tracer->newest_id = newest_id;
}

// A process that was there before. What it has done so far is not ours to account for.
static bool add_running(struct tracer *tracer, u32 pid, bool is_prelude)
{
    scoped(vector_release) u32_vector tids = { 0 };
    procfs_threads(pid, &tids);
    struct traced_process *process = NULL;
    struct traced_thread *thread = NULL;
    for (size_t i = 0; i < tids.count; i++) {
        struct procfs_status status;
        if (!read_living(tids.items[i], &status))
            continue;
        process = process ?: add_process(tracer, &status);
        thread = add_thread(tracer, process, tids.items[i], status.inner_tid, UINT64_MAX);
    }
    if (!process)
        return false;
    process->is_prelude = is_prelude;
    process->children_ns = thread->state.children_ns;
    schedstat_process_ns(pid, &process->explained_ns);
    if (!is_prelude) {
        announce(tracer, (struct queued_event){ .kind = QUEUED_ADOPT, .pid = pid }, NULL);
        tracer_update_code(tracer, thread, clock_now_ns(), false);
    }
    return true;
}

struct error *tracer_attach(struct tracer *tracer)
{
    const struct target *target = &tracer->options.target;
    tracer->newest_id = tracer->searched_id = read_newest_id(tracer);
    if (!add_running(tracer, target->pid, target->kind == TARGET_COMMAND))
        return explain_denied_ptrace(target, ESRCH);
    scoped(vector_release) u32_vector pids = { 0 };
    procfs_family(target->pid, &pids);
    for (size_t i = 1; i < pids.count; i++)
        add_running(tracer, pids.items[i], false);
    return NULL;
}

// The kernel shows no addresses during an exec. For a program that we may not read it shows none
// but a 1, and only a new name tells that from one that has just made itself undumpable.
bool tracer_has_new_program(const struct traced_thread *thread)
{
    const struct traced_process *process = thread->process;
    const struct thread_stat *state = &thread->state;
    if (thread->tid != process->pid || !state->code_start)
        return false;
    if (!state->stack_top)
        return process->stack_top && !text_equal(state->comm, process->comm);
    return state->stack_top != process->stack_top || state->code_start != process->code_start;
}

// The thread is the only one that is left, and has the process's id.
void tracer_note_exec(struct tracer *tracer, struct traced_thread *thread)
{
    struct traced_process *process = thread->process;
    for (size_t i = 0; i < process->threads.count; i++) {
        if (process->threads.items[i] != thread)
            tracer_end_thread(tracer, process->threads.items[i]);
    }
    // A first thread that another one's exec has replaced never reports its stop.
    tracer->interrupted_count -= thread->is_interrupted;
    thread->is_interrupted = false;
    schedstat_state(&thread->meter, &thread->state);
    remember_program(process, &thread->state);
    maps_poller_free(&process->code);
    process->code = maps_poller_new(process->pid);
    process->is_debugger_fork = process->was_given_up = false;
    process->samples = 0;
    process->unloaded_ns = 0;
    map_free(&process->copied_code);
    vector_free(&thread->remote.pages);
    thread->remote = (struct remote_thread){ 0 };
    thread->thread_register = thread->thread_pointer = thread->stack_top = 0;
    u64 now_ns = clock_now_ns();
    thread->hindrance = UNATTRIBUTED_SHORT_THREADS;

    struct procfs_status status;
    if (procfs_status(process->pid, &status))
        process->uid = status.uid;
    struct queued_event event = { QUEUED_EXEC, now_ns, process->pid,
                                  .inner_pid = process->inner_pid };
    procfs_read(process->pid, "cmdline", &event.arguments);
    announce(tracer, event, thread->state.comm);
    tracer_update_code(tracer, thread, now_ns, false);
    if (process->is_prelude) // Its first children were passed over.
        tracer->searched_id = process->pid;
    process->is_prelude = false;
}

void tracer_end_thread(struct tracer *tracer, struct traced_thread *thread)
{
    struct traced_process *process = thread->process;
    if (thread->is_gone)
        return;
    tracer_finish_thread_accounting(tracer, thread);
    tracer_deactivate(tracer, thread);
    tracer->interrupted_count -= thread->is_interrupted;
    thread->is_interrupted = false;
    thread->is_gone = process->has_gone_threads = true;
    map_remove(&tracer->by_tid, &thread->tid);
    announce(tracer,
             (struct queued_event){ QUEUED_EXIT, clock_now_ns(), process->pid, .tid = thread->tid },
             NULL);
    if (--process->live_threads)
        return;
    map_remove(&tracer->by_pid, &process->pid);
    tracer->target_has_ended |= process->pid == tracer->options.target.pid;
}

static void sweep_threads(struct traced_process *process)
{
    size_t kept = 0;
    for (size_t i = 0; i < process->threads.count; i++) {
        struct traced_thread *thread = process->threads.items[i];
        if (thread->is_gone) {
            vector_free(&thread->remote.pages);
            free(thread);
        } else {
            process->threads.items[kept++] = thread;
        }
    }
    process->threads.count = kept;
    process->has_gone_threads = false;
}

static void free_gone(struct tracer *tracer)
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
        maps_poller_free(&process->code);
        map_free(&process->copied_code);
        vector_free(&process->threads);
        vector_free(&process->active);
        free(process);
    }
    tracer->processes.count = kept;
    modules_sweep(&tracer->modules, clock_now_ns());
}

void tracer_sweep(struct tracer *tracer)
{
    tracer_settle(tracer);
    free_gone(tracer);
}

void tracer_forget_all(struct tracer *tracer)
{
    for (size_t i = 0; i < tracer->processes.count; i++) {
        struct traced_process *process = tracer->processes.items[i];
        for (size_t j = 0; j < process->threads.count; j++) {
            tracer_deactivate(tracer, process->threads.items[j]);
            process->threads.items[j]->is_gone = process->has_gone_threads = true;
        }
        process->live_threads = 0;
    }
    free_gone(tracer);
}

// How the collector follows processes, threads and mappings.
#include <errno.h>
#include <signal.h>

#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "collect/internal.h"
#include "collect/process/text_copy.h"
#include "recording/language.h"
#include "target/proc/mapped_file.h"
#include "target/proc/procfs.h"

static void note_unwalkable(struct collector *collector, const struct module *module,
                            const struct runtime_ops *ops, const char *problem)
{
    scoped(memory_free) char *note =
        ops->stepper ? text_format("%s: %s frames are named only from a perf map: %s", module->path,
                                   language_named(ops->name).title, problem)
                     : text_format("%s: %s: %s", module->path,
                                   ops->has_only_labels ? "labels are left out"
                                                        : "only native frames are shown",
                                   problem);
    writer_note(collector->writer, note);
}

bool collector_prepare_runtimes(struct collector *collector, struct process *process,
                                struct memory *memory)
{
    if (!process_prepare_runtimes(process, memory))
        return false;
    for (u32 i = 0; i < process->hosted->count; i++) {
        const struct hosted_runtime *runtime = &process->hosted->items[i];
        if (runtime->instance && runtime->instance->problem)
            note_unwalkable(collector, runtime->module, runtime->file->ops,
                            runtime->instance->problem);
    }
    collector_make_due(collector, process);
    return true;
}

static void note_unwalkable_runtimes(struct collector *collector, const struct module *module)
{
    for (const struct runtime_file *file = module->runtimes; file; file = file->next) {
        bool is_not_recorded = collector->replay && file->ops->symbolize;
        if (!file->problem && !is_not_recorded)
            continue;
        scoped(memory_free) char *problem = is_not_recorded
                                                ? text_format("perf does not record %s frames",
                                                              language_named(file->ops->name).title)
                                                : text_copy(file->problem);
        note_unwalkable(collector, module, file->ops, problem);
    }
}

// A process that has gone most likely had its parent's clock, or else ours.
static s64 clock_offset_ns(const struct process *process)
{
    s64 offset_ns = 0;
    if (!clock_offset_of(process->pid, &offset_ns) && !clock_offset_of(process->ppid, &offset_ns))
        clock_offset_of((u32)getpid(), &offset_ns);
    return offset_ns;
}

static void add_mapping(struct collector *collector, struct process *process,
                        const struct mapping_event *mapping, bool was_announced)
{
    if (!mapping->size || mapping->start + mapping->size < mapping->start)
        return;
    if (collector_offer_mapping(collector, process, mapping, was_announced))
        return;
    if (jit_is_dump_path(mapping->path)) {
        if (collector->replay)
            writer_note(collector->writer, "a jitdump was not read; \"perf inject --jit\" adds it");
        int fd = collector->replay ? -1 : mapped_file_open(mapping, process->root);
        if (fd >= 0)
            jit_names_add_dump(process_jit(process), fd, mapping->path, clock_offset_ns(process));
        return;
    }

    struct module *module = modules_acquire(&collector->modules, mapping, process->root);
    if (module)
        note_unwalkable_runtimes(collector, module);
    if (text_copy_map(&collector->modules, process, mapping, module))
        collector_make_due(collector, process);
}

struct scan {
    struct collector *collector;
    struct process *process;
    u32 tid;
    u64 time_ns;
};

static void add_scanned_mapping(void *context, struct mapping_event *mapping)
{
    const struct scan *scan = context;
    mapping->time_ns = scan->time_ns;
    mapping->pid = scan->process->pid;
    mapping->tid = scan->tid;
    add_mapping(scan->collector, scan->process, mapping, false);
}

void collector_rescan(struct collector *collector, struct process *process, u32 tid)
{
    struct scan scan = { collector, process, tid, clock_now_ns() };
    procfs_each_code_mapping(tid, add_scanned_mapping, &scan);
}

static void read_container(struct process *process, u32 tid)
{
    scoped(buffer_free) struct buffer text = { 0 };
    if (!procfs_read(tid, "cgroup", &text))
        return;
    service_set_unit(&process->service, buffer_text(&text));
    if (!process_set_container(process, buffer_text(&text))) {
        free(take(process->container));
        service_forget_container(&process->service);
    }
}

static void read_service(const struct collector *collector, struct process *process, u32 tid)
{
    if (collector->processes.services != SERVICES_NONE && !process->end_ns)
        service_read_environment(&process->service, tid);
}

// A name or a command line may change. What has matched once stays wanted.
static void judge_process(const struct collector *collector, struct process *process, bool is_new)
{
    if (!collector->wanted || (!is_new && !process->is_unwanted))
        return;
    const struct thread *first = map_find(&process->threads, &process->pid);
    // Our own command line holds the expression.
    const char *command = process->pid == (u32)getpid() ? NULL : process->command;
    const char *texts[] = { first ? first->comm : NULL, command,
                            process->exe ? text_base_name(process->exe) : NULL };
    process->is_unwanted = true;
    for (size_t i = 0; i < array_count(texts); i++)
        process->is_unwanted &= !texts[i] || regexec(collector->wanted, texts[i], 0, NULL, 0) != 0;
}

// Returns one of them, or 0 if none is alive.
static u32 adopt_threads(struct process *process)
{
    scoped(vector_release) u32_vector tids = { 0 };
    procfs_threads(process->pid, &tids);
    u32 live_tid = 0;
    for (size_t i = 0; i < tids.count; i++) {
        struct procfs_status status;
        if (!procfs_status(tids.items[i], &status) || status.state == 'Z' || status.state == 'X')
            continue;
        struct thread *thread = process_thread(process, tids.items[i], process->start_ns);
        thread->inner_tid = status.inner_tid;
        thread_set_comm(thread, status.comm);
        if (live_tid)
            continue;
        live_tid = thread->tid;
        process->ppid = status.ppid;
        process->inner_pid = status.inner_pid;
        process->uid = status.uid;
        process->is_kernel = status.kernel_thread;
        if (status.kernel_thread)
            process->command = text_format("[%s]", status.comm);
    }
    return live_tid;
}

static struct root *find_root(const struct collector *collector, u32 id, struct root *before)
{
    return collector->replay ? root_share(collector->replay->root) : root_of_process(id, before);
}

struct process *collector_discover(struct collector *collector, u32 pid, u64 start_ns)
{
    struct process *process = process_table_add(&collector->processes, pid, start_ns);
    process->awaits_details = true; // It may be in the middle of an exec.
    u32 tid = collector->replay ? 0 : adopt_threads(process);
    process->root = find_root(collector, tid ?: pid, NULL);
    judge_process(collector, process, true);
    if (!tid || process->is_kernel)
        return process;

    process->exe = procfs_exe(tid);
    process->exe_may_be_loader = true;
    scoped(buffer_free) struct buffer arguments = { 0 };
    if (procfs_read(tid, "cmdline", &arguments))
        process_set_command(process, buffer_bytes(&arguments));
    read_container(process, tid);
    read_service(collector, process, tid);
    judge_process(collector, process, false);
    collector_rescan(collector, process, tid);
    struct live_memory live = live_memory_of(tid);
    collector_prepare_runtimes(collector, process, &live.memory);
    return process;
}

struct process *collector_add_process(struct collector *collector, u32 pid)
{
    return process_table_add(&collector->processes, pid, 0);
}

void collector_adopt(struct collector *collector, u32 pid, u64 exec_ns)
{
    if (exec_ns || !process_table_live(&collector->processes, pid))
        collector_discover(collector, pid, exec_ns);
}

void collector_expect(struct collector *collector, u32 pid)
{
    struct process *process = process_table_add(&collector->processes, pid, 0);
    process->ppid = (u32)getpid();
    process->uid = getuid();
    process->is_ours = true;
}

static struct process *fork_process(struct collector *collector, u64 time_ns, u32 pid,
                                    u32 parent_pid)
{
    const struct process *parent = process_table_live(&collector->processes, parent_pid);
    if (!parent)
        return collector_discover(collector, pid, time_ns);
    struct process *process = process_table_add(&collector->processes, pid, time_ns);
    process->ppid = parent_pid;
    process_inherit(process, parent);
    // The tables that it inherited may be stale, which shows only while replaced code is
    // remembered.
    if (process->space.replaced.count)
        collector_make_due(collector, process);
    return process;
}

void collector_fork(struct collector *collector, u64 time_ns, u32 pid, u32 tid, u32 parent_pid,
                    u32 parent_tid)
{
    struct process *process = process_table_live(&collector->processes, pid);
    if (pid == tid && (!process || process->ppid != parent_pid)) {
        process = fork_process(collector, time_ns, pid, parent_pid);
        ledger_note_fork(collector->ledger, pid, parent_pid, time_ns);
    }
    if (!process)
        return;

    const struct thread *namesake = map_find(&process->threads, &tid);
    if (namesake && !namesake->end_ns)
        return;
    if (namesake)
        process_table_forget_thread(&collector->processes, process, tid);
    struct thread *thread = process_thread(process, tid, time_ns);

    const struct process *parent = process_table_live(&collector->processes, parent_pid);
    const struct thread *creator = parent ? map_find(&parent->threads, &parent_tid) : NULL;
    if (creator && creator != thread)
        thread_set_comm(thread, creator->comm);
}

void collector_exec(struct collector *collector, u64 time_ns, u32 pid, const char *comm)
{
    struct process *before = process_table_find(&collector->processes, pid, UINT64_MAX);
    struct process *process = process_table_add(&collector->processes, pid, time_ns);
    process->awaits_details = true;
    process->is_in_exec = !collector->replay;
    struct thread *thread = process_thread(process, pid, time_ns);
    const struct thread *former = before ? map_find(&before->threads, &pid) : NULL;
    thread_set_comm(thread, comm);
    ledger_note_exec(collector->ledger, thread, former);
    judge_process(collector, process, true);

    // Its root may be new. If the process is gone already, the old one is the best guess.
    process->root = find_root(collector, pid, before ? before->root : NULL);
    if (!before)
        return;
    before->is_prelude = true;
    process->ppid = before->ppid;
    process->uid = before->uid;
    process->inner_pid = before->inner_pid;
    process->service = service_copy(&before->service);
    if (before->container)
        process_set_container(process, before->container);
}

bool collector_exec_details(struct collector *collector, const struct exec_details *details)
{
    struct process *process =
        process_table_find(&collector->processes, details->pid, details->time_ns);
    if (!process || !process->awaits_details ||
        (process->end_ns && process->end_ns < details->time_ns))
        return false;
    process->awaits_details = false;
    process->inner_pid = details->inner_pid;
    root_note_user(process->root, details->uid);
    process_thread(process, process->pid, process->start_ns)->inner_tid = details->inner_pid;
    process_set_command(process, details->arguments);
    // If it has gone by now, it is taken to have kept its environment, unless it is a new unit's.
    if (*details->cgroup && service_set_unit(&process->service, details->cgroup))
        free(take(process->service.declared));
    if (!process_set_container(process, details->cgroup) && !process->end_ns)
        read_container(process, process->pid);
    read_service(collector, process, process->pid);
    judge_process(collector, process, false);

    // The end of an exec wipes what the source may have been given during it.
    if (process->runtimes)
        collector_make_due(collector, process);
    return true;
}

// In a replay, such events are all that is ever said of a process that was running already.
static struct process *subject_of_event(struct collector *collector, u32 pid, u64 time_ns)
{
    struct process *process = process_table_live(&collector->processes, pid);
    return process || !collector->replay ? process : collector_discover(collector, pid, time_ns);
}

void collector_rename(struct collector *collector, u64 time_ns, u32 pid, u32 tid, const char *comm)
{
    struct process *process = subject_of_event(collector, pid, time_ns);
    if (!process)
        return;
    thread_set_comm(process_thread(process, tid, time_ns), comm);
    judge_process(collector, process, false);
}

void collector_mapping(struct collector *collector, const struct mapping_event *mapping)
{
    struct process *process = subject_of_event(collector, mapping->pid, mapping->time_ns);
    if (process && !process->is_ours)
        add_mapping(collector, process, mapping, true);
}

void collector_exit(struct collector *collector, u64 time_ns, u32 pid, u32 tid)
{
    struct process *process = process_table_live(&collector->processes, pid);
    struct thread *thread = process ? map_find(&process->threads, &tid) : NULL;
    if (!thread || thread->end_ns)
        return;
    process_end_thread(process, thread, time_ns);
    ledger_note_exit(collector->ledger, pid, time_ns, process->end_ns);
    if (process->end_ns)
        collector_make_due(collector, process);
}

void collector_take_census(struct collector *collector)
{
    for (struct map_entry entry = { 0 }; map_next(&collector->processes.by_pid, &entry);) {
        struct process *process = *(struct process **)entry.value;
        if (process->end_ns || kill((pid_t)process->pid, 0) == 0 || errno != ESRCH)
            continue;
        // Its last events may be on their way, so it takes a second census.
        if (process->was_missing) {
            process_end(process, collector->now_ns);
            collector_make_due(collector, process);
        }
        process->was_missing = true;
    }
}

// How the collector handles samples, and writes them out.
#include <string.h>

#include "base/text.h"
#include "binary/shrink_guard.h"
#include "capture/collector_state.h"
#include "capture/naming_jit.h"

enum { QUEUE_FRAME_LIMIT = 4 << 20 };

// A task runs on for a while after its exit is announced, to free its memory.
#define AFTERLIFE_NS (2 * NS_PER_S)
// A build runs the same compiler again and again.
#define MODULE_KEEP_NS (60 * NS_PER_S)
#define CENSUS_INTERVAL_NS (5 * NS_PER_S)
#define RESCAN_INTERVAL_NS (250 * NS_PER_MS)

struct collector *collector_new(struct writer *writer, const struct collector_options *options)
{
    shrink_guard_install();
    struct collector *collector = memory_new(struct collector);
    pthread_mutex_init(&collector->lock, NULL);
    collector->writer = writer;
    collector->gil_only = options->gil_only;
    collector->replay = options->replay;
    collector->now_ns = options->start_ns;
    collector->next_census_ns = options->start_ns + CENSUS_INTERVAL_NS;
    modules_init(&collector->modules, options->symbol_folders, options->symbol_folder_count);
    rules_init(&collector->rules);
    process_table_init(&collector->processes, writer, options->start_ns);
    collector->modules.replay = collector->processes.replay = options->replay;
    naming_init(&collector->naming, writer, &collector->lock);
    collector->builder.naming = &collector->naming;
    return collector;
}

void collector_free(struct collector *collector)
{
    if (!collector)
        return;
    stack_builder_free(&collector->builder);
    naming_free(&collector->naming);
    process_table_free(&collector->processes);
    modules_free(&collector->modules);
    rules_free(&collector->rules);
    vector_free(&collector->native.frames);
    vector_free(&collector->due_pids);
    pthread_mutex_destroy(&collector->lock);
    free(collector);
}

void collector_lock(struct collector *collector)
{
    pthread_mutex_lock(&collector->lock);
}

void collector_unlock(struct collector *collector)
{
    pthread_mutex_unlock(&collector->lock);
}

void collector_observe_code(struct collector *collector, struct code_observer observer)
{
    collector->observer = observer;
}

struct rules *collector_rules(struct collector *collector)
{
    return &collector->rules;
}

// A thread gets its name some time after it starts, and may change it, so the checks begin close
// together and draw apart. Reading through the thread's own id makes sure that it is still alive,
// and so that its pthread id has not passed to another.
static void check_python_name(struct process *process, struct thread *thread, u64 time_ns)
{
    if (time_ns < thread->next_name_check_ns || thread->end_ns)
        return;
    u64 interval_ns = min_u64(2 * thread->name_check_interval_ns + NS_PER_MS, NS_PER_S);
    thread->name_check_interval_ns = interval_ns;
    thread->next_name_check_ns = time_ns + interval_ns;

    struct live_memory live = live_memory_of(thread->tid);
    const char *name = python_thread_name(process->python, &live.memory, thread->pthread_id);
    if (!name || (thread->python_name && text_equal(name, thread->python_name)))
        return;
    free(thread->python_name);
    thread->python_name = text_copy(name);
    thread->row_is_current = false;
}

static void update_process(struct process *process, const struct raw_sample *raw)
{
    if (raw->inner_pid) {
        process->row_is_current &= process->inner_pid == raw->inner_pid;
        process->inner_pid = raw->inner_pid;
        process->uid = raw->uid;
    }
    if (raw->is_kernel_thread && !process->is_kernel && !(process->replay && process->exe)) {
        process->is_kernel = true;
        process->row_is_current = false;
    }
    if (process->end_ns && process->end_ns < raw->time_ns) {
        process->end_ns = raw->time_ns;
        process->row_is_current = false;
    }
}

static struct thread *update_thread(struct process *process, const struct raw_sample *raw)
{
    struct thread *thread = process_thread(process, raw->tid, raw->time_ns);
    if (raw->comm)
        thread_set_comm(thread, raw->comm);
    if (raw->inner_tid && thread->inner_tid != raw->inner_tid) {
        thread->inner_tid = raw->inner_tid;
        thread->row_is_current = false;
    }
    if (raw->thread_pointer && thread->pthread_id != raw->thread_pointer) {
        thread->pthread_id = raw->thread_pointer;
        thread->row_is_current = false;
    }
    if (thread->end_ns && thread->end_ns < raw->time_ns) {
        thread->end_ns = raw->time_ns;
        thread->row_is_current = false;
    }
    if (process->python && raw->python_outcome.found != PYTHON_FOUND_NONE)
        check_python_name(process, thread, raw->time_ns);
    return thread;
}

static void complete_native_stack(struct collector *collector, struct process *process,
                                  const struct raw_sample *raw)
{
    struct native_stack *native = &collector->native;
    native_stack_complete(native, &collector->rules, process, raw, &collector->observer);

    // Code can also arrive unannounced: through mremap, or when the kernel had to drop events.
    if (native->end == END_UNMAPPED_CODE && !collector->replay && !process->end_ns &&
        raw->time_ns >= process->next_rescan_ns) {
        process->next_rescan_ns = raw->time_ns + RESCAN_INTERVAL_NS;
        collector_rescan(collector, process, raw->tid);
        native_stack_complete(native, &collector->rules, process, raw, &collector->observer);
    }
    if (raw->native_status == NATIVE_MORE || native->end == END_CODE_CHANGED)
        collector_make_due(collector, process);

    size_t trusted =
        naming_jit_trusted_frames(&collector->processes, process, raw->tid, native->frames.items,
                                  native->frames.count, raw->time_ns);
    if (trusted < native->frames.count) {
        native->frames.count = trusted;
        native->end = END_NO_UNWIND_INFO;
    }
}

void collector_sample(struct collector *collector, const struct raw_sample *raw)
{
    struct process *process = process_table_find(&collector->processes, raw->pid, raw->time_ns);
    if (!process)
        process = collector_discover(collector, raw->pid, raw->time_ns);
    if (process->is_ours)
        return;
    update_process(process, raw);
    complete_native_stack(collector, process, raw);
    struct thread *thread = update_thread(process, raw);

    struct pending_queue *queue = &collector->naming.queue;
    size_t first_frame = queue->frames.count;
    if (first_frame > QUEUE_FRAME_LIMIT) {
        collector->losses.samples++;
        return;
    }
    struct sample sample = {
        .time_ns = process_table_time(&collector->processes, raw->time_ns),
        .cpu = raw->cpu,
    };
    stack_builder_add(&collector->builder, process, raw, &collector->native, &sample);
    bool runs_python = sample.gil == GIL_THIS_THREAD ||
                       (sample.gil == GIL_DISABLED && sample.python == PYTHON_INSIDE);
    if (collector->gil_only && !runs_python) {
        queue->frames.count = first_frame;
        return;
    }
    sample.thread = process_table_thread_id(&collector->processes, process, thread);
    vector_push(&queue->samples, (struct pending_sample){ sample, process, raw->time_ns,
                                                          queue->frames.count - first_frame });
    collector->samples++;
}

void collector_lost(struct collector *collector, struct losses more)
{
    collector->losses.samples += more.samples;
    collector->losses.events += more.events;
}

void collector_advance(struct collector *collector, u64 time_ns)
{
    collector->now_ns = max_u64(collector->now_ns, time_ns);
    if (time_ns >= collector->next_census_ns && !collector->replay) {
        collector->next_census_ns = time_ns + CENSUS_INTERVAL_NS;
        collector_take_census(collector);
    }
}

void collector_name(struct collector *collector)
{
    naming_run(&collector->naming);
}

static u64 before(u64 time_ns, u64 interval_ns)
{
    return time_ns - min_u64(time_ns, interval_ns);
}

struct error *collector_flush(struct collector *collector, bool finished)
{
    // Samples that are queued during the run are later than this, and so is the end of whatever
    // they refer to.
    u64 named_until_ns = collector->now_ns;
    naming_run(&collector->naming);
    naming_jit_settle(&collector->processes, before(named_until_ns, AFTERLIFE_NS), finished);
    process_table_sweep(&collector->processes, before(named_until_ns, AFTERLIFE_NS));
    modules_sweep(&collector->modules, before(named_until_ns, MODULE_KEEP_NS));
    return writer_flush(collector->writer,
                        process_table_time(&collector->processes, named_until_ns),
                        collector->losses, finished);
}

struct collector_progress collector_progress(const struct collector *collector)
{
    return (struct collector_progress){ collector->samples, writer_bytes_written(collector->writer),
                                        collector->losses, collector->native.stacks_with_gaps };
}

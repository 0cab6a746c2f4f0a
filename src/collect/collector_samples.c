// How the collector handles samples.
#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "collect/internal.h"
#include "collect/wait_reason.h"
#include "target/proc/libc_threads.h"

enum { QUEUE_FRAME_LIMIT = 4 << 20 };

#define RESCAN_INTERVAL_NS (250 * NS_PER_MS)
#define GIL_SEARCH_INTERVAL_NS (100 * NS_PER_MS)

// A thread gets its name some time after it starts, and may change it, so the checks begin close
// together and draw apart. Reading through the thread's own id makes sure that it is still alive,
// and so that its pthread id has not passed to another.
static void check_managed_name(struct process *process, struct thread *thread, u64 time_ns)
{
    if (time_ns < thread->next_name_check_ns || thread->end_ns)
        return;
    u64 interval_ns = min_u64(2 * thread->name_check_interval_ns + NS_PER_MS, NS_PER_S);
    thread->name_check_interval_ns = interval_ns;
    thread->next_name_check_ns = time_ns + interval_ns;

    struct live_memory live = live_memory_of(thread->tid);
    thread_set_managed_name(
        thread, runtime_set_thread_name(process->runtimes, &live.memory, thread->pthread_id));
}

// Ruby passes a Thread's name on to the kernel, so that name may be another Thread's too. What
// belongs to no named thread gets the runtime's own name. The main thread is never reused.
static bool take_name_from_sample(struct collector *collector, struct process *process,
                                  struct thread *thread, const struct raw_sample *raw)
{
    if (thread->tid == process->pid)
        return false;
    char name[MANAGED_NAME_LIMIT + 1];
    const struct runtime_ops *runtime = managed_walks_name_thread(&raw->managed, name);
    if (runtime && !thread->reused_by) {
        thread->reused_by = runtime;
        thread_set_managed_name(thread, runtime->name);
    }
    if (!thread->reused_by)
        return false;
    process_table_hand_over_thread(&collector->processes, process, thread,
                                   *name ? name : thread->reused_by->name,
                                   raw->wait ? raw->wait->start_ns : raw->time_ns);
    return true;
}

// A wait is sampled at its end, and the thread may be gone a moment later.
void collector_name_waiting_threads(struct collector *collector)
{
    for (struct map_entry entry = { 0 }; map_next(&collector->processes.by_pid, &entry);) {
        struct process *process = *(struct process **)entry.value;
        for (struct map_entry member = { 0 };
             process->runtimes && map_next(&process->threads, &member);) {
            struct thread *thread = member.value;
            if (thread->managed_name || thread->end_ns ||
                thread->name_check_interval_ns >= NS_PER_S ||
                collector->now_ns < thread->next_name_check_ns)
                continue;
            struct live_memory live = live_memory_of(thread->tid);
            if (!thread->pthread_id)
                thread->pthread_id = pthread_find_id(&live.memory, thread->tid);
            check_managed_name(process, thread, collector->now_ns);
        }
    }
}

static void update_process(struct process *process, const struct raw_sample *raw)
{
    if (raw->inner_pid) {
        process->row_is_current &= process->inner_pid == raw->inner_pid;
        process->inner_pid = raw->inner_pid;
        process->row_is_current &= process->uid == raw->uid;
        process->uid = raw->uid;
        root_note_user(process->root, raw->uid);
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

static struct thread *update_thread(struct collector *collector, struct process *process,
                                    const struct raw_sample *raw)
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
    if (process->runtimes && !take_name_from_sample(collector, process, thread, raw) &&
        (managed_walks_know_thread(&raw->managed) || runtime_set_has_jit(process->runtimes)))
        check_managed_name(process, thread, raw->time_ns);
    return thread;
}

void collector_walk_native(struct collector *collector, struct process *process,
                           const struct raw_sample *raw, struct native_stack *native)
{
    native_stack_complete(native, &collector->rules, process, raw, &collector->code_observer);

    // Code can also arrive unannounced: through mremap, or when the kernel had to drop events.
    if (native->end == END_UNMAPPED_CODE && !collector->replay && !process->end_ns &&
        !raw->mappings_are_checked && raw->time_ns >= process->next_rescan_ns) {
        process->next_rescan_ns = raw->time_ns + RESCAN_INTERVAL_NS;
        collector_rescan(collector, process, raw->tid);
        native_stack_complete(native, &collector->rules, process, raw, &collector->code_observer);
    }
    if (raw->native_status == NATIVE_MORE || native->end == END_CODE_CHANGED)
        collector_make_due(collector, process);
}

static bool awaits_gil(struct process *process, const struct raw_sample *raw)
{
    struct runtime *runtime = runtime_set_with_gil(process->runtimes);
    if (runtime_outcome(runtime, raw->managed.outcomes).found == FOUND_NONE)
        return false;
    // At every kind of sample, since a short process may be gone by its first wait for the GIL.
    if (raw->time_ns >= process->next_gil_search_ns) {
        struct live_memory live = live_memory_of(raw->tid);
        runtime->ops->gil->find(runtime, &live.memory);
        process->next_gil_search_ns = raw->time_ns + GIL_SEARCH_INTERVAL_NS;
    }
    return raw->wait && runtime->ops->gil->has_address(runtime, wait_futex(raw->wait));
}

static void set_waker(struct collector *collector, const struct wait_details *wait,
                      struct sample *sample)
{
    static const u8 kinds[] = {
        [WOKEN_BY_UNKNOWN] = WAKER_UNKNOWN,
        [WOKEN_BY_THREAD] = WAKER_THREAD,
        [WOKEN_BY_INTERRUPT] = WAKER_INTERRUPT,
        [WOKEN_FROM_OUTSIDE] = WAKER_OUTSIDE,
    };
    sample->waker_kind = kinds[wait->waker.kind % array_count(kinds)];
    if (sample->waker_kind != WAKER_THREAD)
        return;
    struct process *process =
        process_table_find(&collector->processes, wait->waker.pid, wait->woken_ns);
    struct thread *thread = process ? map_find(&process->threads, &wait->waker.tid) : NULL;
    if (thread && process->is_unwanted)
        sample->waker_kind = WAKER_OUTSIDE;
    else if (thread)
        sample->waker = process_table_thread_id(&collector->processes, process, thread);
    else
        sample->waker_kind = WAKER_UNKNOWN;
}

static void enqueue(struct collector *collector, struct thread *thread,
                    struct pending_sample pending, u64 time_ns)
{
    // An allocation comes by another way than the thread's ticks, and must stay before its free.
    time_ns = pending.sample.block ? time_ns : max_u64(thread->last_sample_ns, time_ns);
    pending.sample.time_ns = process_table_time(&collector->processes, time_ns);
    vector_push(&collector->symbolizer.queue.samples, pending);
    if (pending.sample.is_provisional || pending.sample.block)
        return;
    thread->last_sample_ns = time_ns;
    collector->samples++;
}

static void enqueue_wait(struct collector *collector, struct thread *thread,
                         struct pending_sample pending, const struct wait_details *wait,
                         const struct raw_sample *raw)
{
    pending.sample.is_provisional = raw->wait_is_open;
    if (wait->blocked_ns) {
        struct pending_sample blocked = pending;
        blocked.sample.state = wait_reason(wait, raw->is_kernel_thread);
        if (blocked.sample.state == STATE_LOCK && collector->builder.is_in_sleep &&
            wait_futex(wait))
            blocked.sample.state = STATE_SLEEPING;
        if (blocked.sample.state == STATE_LOCK && blocked.sample.gil != GIL_AWAITED)
            blocked.sample.futex = wait_futex(wait);
        blocked.sample.weight = raw->wait_is_open && !wait->runnable_ns ? 0 : wait->blocked_ns;
        set_waker(collector, wait, &blocked.sample);
        enqueue(collector, thread, blocked, wait->start_ns);
        pending.repeats_stack = true;
        pending.frame_count = 0;
    }
    if (wait->runnable_ns) {
        pending.sample.state = STATE_RUNNABLE;
        pending.sample.weight = raw->wait_is_open ? 0 : wait->runnable_ns;
        enqueue(collector, thread, pending, wait->woken_ns);
    }
}

bool collector_has_room(const struct collector *collector)
{
    return collector->symbolizer.queue.frames.count <= QUEUE_FRAME_LIMIT;
}

// An event in a loop can fill the queue with one stack. `pending` is about to be queued, and its
// frames have been.
static void share_repeated_stack(struct pending_queue *queue, struct pending_sample *pending)
{
    size_t count = pending->frame_count, first = queue->frames.count - count;
    pending->repeats_stack =
        count && queue->samples.count && queue->event_samples_end == queue->samples.count &&
        queue->event_frame_count == count &&
        vector_last(&queue->samples).process == pending->process &&
        !memcmp(&queue->frames.items[first - count], &queue->frames.items[first],
                count * sizeof(*queue->frames.items));
    queue->event_samples_end = queue->samples.count + 1;
    queue->event_frame_count = count;
    if (!pending->repeats_stack)
        return;
    queue->frames.count = first;
    pending->frame_count = 0;
}

static void lose_sample(struct collector *collector, struct process *process, struct thread *thread,
                        const struct raw_sample *raw)
{
    collector->losses.samples++;
    stack_builder_keep_names(process, raw);
    if (raw->type && !raw->block) {
        scoped(memory_free) char *note = text_format(
            "%s lacks samples that came faster than they could be named", raw->type->name);
        collector_note(collector, note);
    } else if (!raw->wait && !raw->type) {
        collector_add_unattributed(collector, process, thread, raw->time_ns,
                                   raw->weight ?: collector->period_ns, UNATTRIBUTED_LATE);
    }
}

static void add_sample(struct collector *collector, struct process *process, struct thread *thread,
                       const struct raw_sample *raw, const struct native_stack *native)
{
    struct pending_queue *queue = &collector->symbolizer.queue;
    size_t first_frame = queue->frames.count;
    if (!collector_has_room(collector)) {
        lose_sample(collector, process, thread, raw);
        return;
    }
    struct sample sample = {
        .cpu = raw->cpu, .weight = raw->weight, .block = raw->block, .block_size = raw->block_size
    };
    stack_builder_add(&collector->builder, process, raw, native, &sample);
    if (raw->type)
        sample.type = writer_sample_type(collector->writer, raw->type);
    if (!raw->wait && queue->frames.count > first_frame &&
        queue->frames.items[first_frame].kind == PENDING_FILE) {
        sample.elf_addr = queue->frames.items[first_frame].address;
        queue->frames.items[first_frame].is_sample_address = true;
    }
    if (collector->has_waits && awaits_gil(process, raw))
        sample.gil = GIL_AWAITED;

    struct wait_details wait = raw->wait ? *raw->wait : (struct wait_details){ 0 };
    wait_cut(&wait, thread->written_until_ns, UINT64_MAX);
    bool has_gil = sample.gil == GIL_THIS_THREAD ||
                   (sample.gil == GIL_DISABLED && sample.managed == MANAGED_INSIDE);
    if ((collector->gil_only && !has_gil) || (raw->wait && !wait.blocked_ns && !wait.runnable_ns)) {
        queue->frames.count = first_frame;
        return;
    }
    sample.thread = process_table_thread_id(&collector->processes, process, thread);
    struct pending_sample pending = {
        .sample = sample,
        .process = process,
        .monotonic_ns = raw->time_ns,
        .frame_count = queue->frames.count - first_frame,
    };
    if (raw->type)
        share_repeated_stack(queue, &pending);
    if (raw->wait)
        enqueue_wait(collector, thread, pending, &wait, raw);
    else
        enqueue(collector, thread, pending, raw->time_ns);
}

void collector_add_sample(struct collector *collector, struct process *process,
                          const struct raw_sample *raw, const struct native_stack *native)
{
    add_sample(collector, process, update_thread(collector, process, raw), raw, native);
}

const merged_frames *collector_add_snapshot(struct collector *collector, struct process *process,
                                            const struct raw_sample *raw,
                                            const struct native_stack *native)
{
    add_sample(collector, process, process_thread(process, raw->tid, 0), raw, native);
    return &collector->builder.merger.frames;
}

// NULL if its samples are not wanted.
static struct process *sampled_process(struct collector *collector, const struct raw_sample *raw)
{
    struct process *process = process_table_find(&collector->processes, raw->pid, raw->time_ns);
    if (!process)
        process = collector_discover(collector, raw->pid, raw->time_ns);
    if (process_is_left_out(process))
        return NULL;
    update_process(process, raw);
    struct live_memory live;
    collector_prepare_runtimes(collector, process, raw_sample_present(raw, &live));
    process->had_managed_walk |= process->runtimes && !raw->lacks_managed;
    return process;
}

// Until the very end of an exec, the saved registers are those of the program that has gone. That
// is before a source drops its tables, and holds for a source that has none.
static void drop_stack_of_old_program(struct process *process, struct raw_sample *raw)
{
    if (!process->is_in_exec || (!raw->native_count && raw->native_status != NATIVE_MORE))
        return;
    u64 pc = raw->native_count ? raw->native[0].address : raw->resume->registers.pc;
    process->is_in_exec =
        raw->kernel_count && !address_space_find(&process->space, pc, raw->time_ns);
    if (!process->is_in_exec)
        return;
    raw->native_count = raw->step_count = raw->tables_as_of_ns = 0;
    raw->native_status = NATIVE_ROOT;
    raw->managed = (struct managed_walks){ 0 };
}

void collector_sample(struct collector *collector, const struct raw_sample *raw)
{
    struct process *process = sampled_process(collector, raw);
    if (!process)
        return;
    collector_notify(collector, on_sample, process, raw->tid, raw->time_ns);
    struct raw_sample weighed = *raw;
    if (!raw->wait && !raw->type && !collector_admit_tick(collector, process, &weighed))
        return;
    drop_stack_of_old_program(process, &weighed);
    collector_walk_native(collector, process, &weighed, &collector->native);
    collector_add_sample(collector, process, &weighed, &collector->native);
}

void collector_add_allocation(struct collector *collector, struct process *process,
                              const struct raw_sample *raw, u64 sampler_start, u64 sampler_end)
{
    process->had_managed_walk |= process->runtimes && !raw->lacks_managed;
    collector_walk_native(collector, process, raw, &collector->native);
    native_stack_drop_innermost(&collector->native, sampler_start, sampler_end);
    collector_add_sample(collector, process, raw, &collector->native);
}

void collector_walk_blocked(struct collector *collector, struct process *process,
                            struct raw_sample *raw, struct native_stack *native,
                            struct managed_stack *managed)
{
    collector_walk_native(collector, process, raw, native);
    managed_stack_clear(managed);
    if (!process->runtimes || raw->native_status != NATIVE_MORE)
        return;
    struct walk_request request = {
        .configs = &process->runtimes->configs,
        .memory = raw->memory,
        .thread_pointer = raw->thread_pointer,
        .stack_pointer = raw->resume->registers.general[REGISTER_SP],
        .inner_tid = raw->inner_tid,
    };
    managed_stack_walk(managed, &request);
    raw->managed = managed_stack_walks(managed);
}

void collector_sample_blocked(struct collector *collector, const struct raw_sample *raw,
                              bool (*has_stayed)(void *context), void *context)
{
    struct process *process = sampled_process(collector, raw);
    if (!process)
        return;
    struct raw_sample walked = *raw;
    collector_walk_blocked(collector, process, &walked, &collector->native, &collector->managed);
    if (!has_stayed(context))
        return;
    collector_add_sample(collector, process, &walked, &collector->native);
    if (!raw->wait_is_open)
        process_thread(process, raw->tid, raw->time_ns)->written_until_ns = raw->time_ns;
}

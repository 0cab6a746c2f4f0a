// The kernel side of the bpf engine: a sample for each tick that meets a selected task, and with
// --idle for its waits, and for the events that were asked for.
#include "bpf/events.h"
#include "bpf/memory_at_end.h"
#include "bpf/off_cpu.h"
#include "bpf/runtimes.h"
#include "bpf/ticks.h"

// bpf_probe_read_user is only offered to programs under a licence that the kernel's can combine
// with.
char LICENSE[] SEC("license") = "Dual MIT/GPL";

walk_inline void load_process(struct scratch *scratch, struct shared_tables *tables)
{
    const struct kernel_process *process = bpf_map_lookup_elem(&processes, &scratch->sample.pid);
    if (process)
        scratch->process = *process;
    if (!process || scratch->process.epoch != tables->epoch)
        scratch->process = (struct kernel_process){ 0 };
    scratch->sample.tables_as_of_ns = scratch->process.as_of_ns;

    scratch->frame_limit = FRAME_LIMIT;
    scratch->text_start = scratch->text_end = 0;
    // The native walk watches one range of code, so with several runtimes each is asked.
    scratch->in_runtime = scratch->process.runtime_count > 1;
    if (scratch->process.runtime_count) {
        const struct runtime_config *first = pool_at(tables, scratch->process.runtimes);
        scratch->frame_limit = INTERPRETER_FRAME_LIMIT;
        scratch->text_start = first->text_start;
        scratch->text_end = first->text_end;
    }
}

__noinline int walk_user_stacks(u32 cpu)
{
    struct scratch *scratch = scratch_of(cpu);
    struct shared_tables *tables = shared_tables();
    if (!scratch || !tables)
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    struct sample_record *sample = &scratch->sample;

    load_process(scratch, tables);
    port_forget_words(&scratch->port);
    begin_native_stack(scratch, task);
    if (scratch->process.runtime_count) {
        port_forget_heaps(&scratch->port);
        u64 start_ns = task->pid == task->tgid ? task->start_time
                                               : BPF_CORE_READ(task, group_leader, start_time);
        scratch->managed.image_hash =
            hash_word(hash_word(start_ns, task->self_exec_id), sample->pid);
    }
    if (!has_steppers() && scratch->process.mapping_count)
        loop_over_native_frames(cpu);
    else if (has_steppers() && !walk_with_steps(scratch, tables, cpu) &&
             scratch->process.mapping_count)
        walk_native_frames(cpu);
    for (u32 slot = 0; slot < PROCESS_RUNTIME_LIMIT && slot < scratch->process.runtime_count;
         slot++)
        walk_managed_stack(cpu, slot);
    if (sample->tables_as_of_ns && scratch->process.epoch != *(volatile u32 *)&tables->epoch)
        sample->flags |= SAMPLE_TABLES_CHANGED;

    if (sample->native_status == NATIVE_MORE) {
        copy_stack(cpu);
        copy_unknown_code(scratch, cpu);
        scratch->wake_reader = 1;
    }
    return 0;
}

walk_inline void add_kernel_stack(struct scratch *scratch, void *context)
{
    u64 *addresses = payload_room(scratch, KERNEL_FRAME_LIMIT * sizeof(u64));
    if (!addresses)
        return;
    long size = bpf_get_stack(context, addresses, KERNEL_FRAME_LIMIT * sizeof(u64), 0);
    if (size <= 0)
        return;
    scratch->sample.kernel_count = (u64)size / sizeof(u64);
    scratch->payload_size += size;
}

// Returns 1 if it was lost.
__noinline int send_sample(u32 cpu)
{
    struct scratch *scratch = scratch_of(cpu);
    struct shared_tables *tables = shared_tables();
    if (!scratch || !tables)
        return 0;
    struct native_walk *resume = payload_room(scratch, sizeof(*resume));
    if (resume && scratch->sample.native_status == NATIVE_MORE) {
        // A call is less for the verifier to check than an assignment of this size.
        bpf_probe_read_kernel(resume, sizeof(*resume), &scratch->native);
        scratch->payload_size += sizeof(*resume);
    }

    // Waking the reader costs ten times as much as the record, so it mostly comes by itself.
    bool wake = scratch->wake_reader ||
                bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > settings.ring_wake_bytes;
    scratch->sent = scratch->sample;
    u64 size = scratch->payload_size;
    opaque(size);
    if (size <= PAYLOAD_BYTES &&
        !bpf_ringbuf_output(&ring, &scratch->sent, sizeof(scratch->sent) + size,
                            wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
        return 0;
    __sync_fetch_and_add(&tables->lost_samples, 1);
    return 1;
}

// Returns 1 if the task is selected. It stands apart since a chain of calls has only 512 bytes of
// stack in all, and the walk needs them.
__noinline int begin_tick(u32 cpu, u64 now_ns)
{
    struct scratch *scratch = scratch_of(cpu);
    struct shared_tables *tables = shared_tables();
    struct task_struct *task = bpf_get_current_task_btf();
    if (!scratch || !tables || !current_is_selected(tables, task_pid(task)))
        return 0;
    start_sample(scratch, task, now_ns);
    scratch->sample.cpu_ns = settings.idle
                                 ? less_unsampled(&scratch->ticks, take_cpu_time(task, now_ns))
                                 : tables->slow_tick_ns;
    return 1;
}

SEC("perf_event")
int on_tick(struct bpf_perf_event_data *tick)
{
    u32 cpu = bpf_get_smp_processor_id();
    struct scratch *scratch = scratch_of(cpu);
    u64 now_ns = bpf_ktime_get_ns();
    if (!scratch || !admit_tick(&scratch->ticks, now_ns))
        return 0;

    if (begin_tick(cpu, now_ns)) {
        if (has_user_stack(bpf_get_current_task_btf()))
            walk_user_stacks(cpu);
        if (!event_in_user_mode(&tick->regs))
            add_kernel_stack(scratch, tick);
        send_sample(cpu);
        note_cost(&scratch->ticks, bpf_ktime_get_ns() - now_ns);
    }
    scratch->ticks.unsampled_ns = 0;
    return 0;
}

// A child is followed if its parent is, and starts with the parent's tables. Both are also cleared
// here for any other child, whose pid may have been a followed one's.
//
// This, on_exec and on_exit are raw tracepoints, since for typed ones libbpf reads all the kernel's
// types.
SEC("raw_tp/sched_process_fork")
int on_fork(u64 *arguments)
{
    struct task_struct *parent = bpf_get_current_task_btf();
    struct task_struct *child = (struct task_struct *)arguments[1];
    struct shared_tables *tables = shared_tables();
    if (!tables)
        return 0;
    u32 parent_pid = task_pid(parent);
    bool selected = current_is_selected(tables, parent_pid);
    int child_tid = BPF_CORE_READ(child, pid);
    if (selected && settings.idle)
        start_clock(child_tid, PHASE_RUNNABLE, bpf_ktime_get_ns(), BPF_ANY);
    if (child_tid != BPF_CORE_READ(child, tgid))
        return 0;

    u32 pid = settings.pid_namespace
                  ? pid_in_recorder_namespace((u64)BPF_CORE_READ(child, thread_pid))
                  : child_tid;
    if (selected)
        __sync_fetch_and_or(followed_word(tables, pid), 1ULL << pid % 64);
    else
        __sync_fetch_and_and(followed_word(tables, pid), ~(1ULL << pid % 64));

    const struct kernel_process *process =
        selected ? bpf_map_lookup_elem(&processes, &parent_pid) : NULL;
    if (process)
        bpf_map_update_elem(&processes, &pid, process, BPF_ANY);
    else
        bpf_map_delete_elem(&processes, &pid);
    return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct shared_tables *tables = shared_tables();
    u32 pid = task_pid(task);
    // At once, since a sample that is walked with the old tables brings no copy of its stack.
    bpf_map_delete_elem(&processes, &pid);
    // A later thread has taken over the first one's tid. Its own may go to any task now.
    u32 former_tid = arguments[1];
    if (settings.idle && former_tid != (u32)task->pid)
        bpf_map_delete_elem(&clocks, &former_tid);
    if (!tables || !current_is_selected(tables, pid))
        return 0;

    struct exec_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
    if (!record)
        return 0;
    record->header = (struct record_header){ .kind = RECORD_EXEC, .time_ns = bpf_ktime_get_ns() };
    record->pid = pid;
    record->inner_pid = task_inner_ids(task).tid;
    record->uid = BPF_CORE_READ(task, real_cred, uid.val);
    record->pid_peak_bytes = pid_peak_bytes(task);
    bpf_probe_read_kernel_str(record->cgroup, sizeof(record->cgroup),
                              BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, name));

    u64 start = BPF_CORE_READ(task, mm, arg_start);
    u64 size = BPF_CORE_READ(task, mm, arg_end) - start;
    opaque(size);
    if (size > sizeof(record->arguments))
        size = sizeof(record->arguments);
    record->arguments_size =
        bpf_probe_read_user(record->arguments, size, (const void *)start) ? 0 : size;
    bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
    return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct shared_tables *tables = shared_tables();
    if (!tables || BPF_CORE_READ(task, signal, live.counter) || task->flags & PF_KTHREAD)
        return 0;
    u32 pid = task_pid(task);
    struct exit_record *record =
        current_is_selected(tables, pid) ? bpf_ringbuf_reserve(&ring, sizeof(*record), 0) : NULL;
    if (!record)
        return 0;
    describe_exit(record, task, pid);
    bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
    return 0;
}

static const char symbol_format[] = "%ps";

// User space runs this one. Reading /proc/kallsyms costs as much as ten thousand samples.
SEC("syscall")
int name_address(const u64 *wanted)
{
    __u64 address = *wanted;
    bpf_snprintf((char *)exchange.address_name, sizeof(exchange.address_name), symbol_format,
                 &address, sizeof(address));
    return 0;
}

// The next three are each loaded only for an event that needs it.

__noinline int finish_event(u32 slot)
{
    struct scratch *scratch = scratch_of(slot);
    if (!scratch)
        return 0;
    struct event_details *details = payload_room(scratch, sizeof(*details));
    if (details) {
        *details = scratch->event;
        scratch->payload_size += sizeof(*details);
    }
    if (send_sample(slot))
        lose_event(scratch->event.index, scratch->event.weight);
    __sync_lock_test_and_set(&scratch->is_claimed, 0);
    return 0;
}

walk_inline void sample_event(void *context, u64 cookie, u64 amount)
{
    u32 slot = begin_event(cookie, amount);
    struct scratch *scratch = scratch_of(slot);
    if (!slot || !scratch)
        return;
    bool has_stack = has_user_stack(bpf_get_current_task_btf());
    if (has_stack)
        walk_user_stacks(slot);
    if (cookie & COOKIE_KERNEL_FRAMES || !has_stack)
        add_kernel_stack(scratch, context);
    finish_event(slot);
}

SEC("?perf_event")
int on_event(struct bpf_perf_event_data *event)
{
    bpf_tail_call(event, &next_on_event, settings.is_successor);
    u64 cookie = bpf_get_attach_cookie(event);
    if (event_in_user_mode(&event->regs))
        cookie &= ~(u64)COOKIE_KERNEL_FRAMES;
    sample_event(event, cookie,
                 cookie & COOKIE_GROWTH ? settings.page_mask + 1 : event->sample_period);
    return 0;
}

// Returning 0 would hide the tracepoint from everybody else who uses perf on it.
SEC("?tracepoint")
int on_tracepoint(void *record)
{
    bpf_tail_call(record, &next_on_tracepoint, settings.is_successor);
    u64 cookie = bpf_get_attach_cookie(record);
    u64 amount = cookie & COOKIE_GROWTH ? (u32)take_rss_growth(record) : 1;
    if (amount)
        sample_event(record, cookie, amount);
    return 1;
}

SEC("?kprobe")
int on_call(struct saved_registers *saved)
{
    bpf_tail_call(saved, &next_on_call, settings.is_successor);
    note_probe_hit(saved);
    sample_event(saved, bpf_get_attach_cookie(saved), 1);
    return 1;
}

// The programs from here on are loaded only with --idle.

// On a CPU that has just come online. It would go to the thread's next tick on another.
walk_inline void forget_time_without_clock(struct task_struct *task, u64 now_ns)
{
    const struct scratch *scratch = scratch_of(bpf_get_smp_processor_id());
    struct thread_clock *clock =
        scratch && clock_is_silent(&scratch->ticks, now_ns) ? clock_of(task) : NULL;
    if (clock)
        clock->cpu_ns = 0;
}

SEC("?tp_btf/sched_switch")
int on_switch(u64 *arguments)
{
    u64 now_ns = 0;
    switch_out((struct task_struct *)arguments[1], arguments[0], &now_ns);
    if (now_ns)
        forget_time_without_clock((struct task_struct *)arguments[1], now_ns);
    switch_in(arguments, (struct task_struct *)arguments[2], now_ns);
    return 0;
}

SEC("?tp_btf/sched_waking")
int on_waking(u64 *arguments)
{
    note_waking((struct task_struct *)arguments[0], arguments);
    return 0;
}

walk_inline void add_wait(struct scratch *scratch)
{
    u64 *addresses = payload_room(scratch, sizeof(scratch->resumed.kernel));
    u64 size = scratch->resumed.kernel_count * sizeof(u64);
    opaque(size);
    if (addresses && size <= sizeof(scratch->resumed.kernel) &&
        !bpf_probe_read_kernel(addresses, size, scratch->resumed.kernel)) {
        scratch->sample.kernel_count = scratch->resumed.kernel_count;
        scratch->payload_size += size;
    }
    struct wait_details *wait = payload_room(scratch, sizeof(*wait));
    if (wait) {
        *wait = scratch->resumed.wait;
        scratch->payload_size += sizeof(*wait);
    }
    scratch->sample.flags |= SAMPLE_WAIT;
}

// Returns 1 if the thread's stack is still that of its wait.
__noinline int begin_resumption(u32 cpu)
{
    struct scratch *scratch = scratch_of(cpu);
    struct task_struct *task = bpf_get_current_task_btf();
    if (!scratch)
        return 0;
    start_sample(scratch, task, bpf_ktime_get_ns());
    const struct saved_registers *saved = saved_registers_of(task);
    if (saved->pc == scratch->resumed.pc && saved->sp == scratch->resumed.sp)
        return has_user_stack(task);
    scratch->sample.native_status = NATIVE_UNREADABLE; // It came too late.
    return 0;
}

// The interrupt that on_switch raised.
SEC("?tp_btf/" SELF_INTERRUPT_TRACEPOINT)
int on_resume(u64 *arguments)
{
    u32 cpu = bpf_get_smp_processor_id();
    struct scratch *scratch = scratch_of(cpu);
    if (!scratch || !scratch->resumed.tid ||
        scratch->resumed.tid != (u32)bpf_get_current_task_btf()->pid)
        return 0;
    scratch->resumed.tid = 0;
    if (begin_resumption(cpu))
        walk_user_stacks(cpu);
    add_wait(scratch);
    send_sample(cpu);
    return 0;
}

SEC("?iter/task")
int start_clocks(struct bpf_iter__task *iteration)
{
    struct task_struct *task = iteration->task;
    struct shared_tables *tables = shared_tables();
    if (!task || !tables || task->flags & PF_EXITING)
        return 0;
    enum thread_phase phase = task->__state == TASK_RUNNING ? PHASE_RUNNABLE : PHASE_BLOCKED;
    if (settings.scope == SCOPE_SYSTEM || is_followed(tables, task_pid(task)))
        start_clock(task->pid, task->on_cpu ? PHASE_ON_CPU : phase, tables->begin_ns, BPF_NOEXIST);
    return 0;
}

// An iterator can be interrupted by a tick, so it has memory of its own.
static struct waiting_record waiting;

SEC("?iter/task")
int list_waiting(struct bpf_iter__task *iteration)
{
    struct task_struct *task = iteration->task;
    const struct thread_clock *clock = task ? clock_of(task) : NULL;
    if (!task || !clock || !is_listed(clock) || task->on_cpu)
        return 0;
    describe_waiting(&waiting, task, clock);
    bpf_seq_write(iteration->meta->seq, &waiting, sizeof(waiting));
    return 0;
}

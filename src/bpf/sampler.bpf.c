// The kernel side of the bpf engine: a sample for each tick that meets a selected task, and with
// --idle for its waits, and for the events that were asked for.
#include "bpf/events.h"
#include "bpf/lifecycle.h"
#include "bpf/off_cpu.h"
#include "bpf/rss_growth.h"
#include "bpf/sample.h"
#include "bpf/ticks.h"

// bpf_probe_read_user is only offered to programs under a licence that the kernel's can combine
// with.
char LICENSE[] SEC("license") = "Dual MIT/GPL";

// Returns 1 if the task is selected. It stands apart since a chain of calls has only 512 bytes of
// stack in all, and the walk needs them.
__noinline int begin_tick(u32 cpu, u64 now_ns)
{
    struct scratch *scratch = scratch_of(cpu);
    struct shared_tables *tables = shared_tables();
    struct task_struct *task = bpf_get_current_task_btf();
    if (!scratch || !tables || !current_is_selected(tables, task_pid(task)))
        return 0;
    // The switch to this task was not reported, and on_switch_end is about to see to its wait.
    if (settings.idle && scratch->sees_switch_ends && scratch->switched_to != (u32)task->pid) {
        scratch->sees_switch_ends = 0;
        return 0;
    }
    u64 cpu_ns = settings.idle ? less_unsampled(&scratch->ticks, take_cpu_time(task, now_ns))
                               : tables->slow_tick_ns;
    start_sample(scratch, task, now_ns);
    scratch->sample.cpu_ns = cpu_ns;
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

// User space runs this one. Reading /proc/kallsyms costs as much as ten thousand samples.
SEC("syscall")
int name_address(const u64 *wanted)
{
    __u64 address = *wanted;
    bpf_snprintf((char *)exchange.address_name, sizeof(exchange.address_name), symbol_format,
                 &address, sizeof(address));
    return 0;
}

// The next three programs are each loaded only for an event that needs it.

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

// A CPU that has just come online has no clock yet. Time on it would go to a tick on another CPU.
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
    struct task_struct *next = (struct task_struct *)arguments[2];
    struct scratch *scratch = scratch_of(bpf_get_smp_processor_id());
    if (scratch)
        scratch->switched_to = (u32)next->pid;
    switch_in(arguments, next, now_ns, false);
    return 0;
}

// At sched_exit_tp, in the task that has got the CPU, for a switch that was not reported.
SEC("?raw_tp")
int on_switch_end(u64 *arguments)
{
    struct scratch *scratch = scratch_of(bpf_get_smp_processor_id());
    struct task_struct *task = bpf_get_current_task_btf();
    if (!scratch || !arguments[0])
        return 0;
    if (scratch->switched_to != (u32)task->pid)
        switch_in(arguments, task, 0, true);
    scratch->switched_to = (u32)task->pid;
    scratch->sees_switch_ends = 1;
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

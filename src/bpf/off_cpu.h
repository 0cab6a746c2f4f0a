// Time off the CPU. Every switch of a selected thread is timed, but few are unwound: a wait's stack
// is taken when the wait has ended and its length is known. One that lasted a period or more is
// always sent. Shorter ones add up, and the one that holds a random point of each period is sent to
// stand for it. A fixed point would keep meeting the same part of a loop that waits about a period.
//
// At the switch, the resuming thread's memory is not yet in place. So the switch only raises an
// interrupt, which arrives as soon as it is, and before the thread has moved.
#pragma once

#include <linux/errno.h>

#include "bpf/sample.h"
#include "bpf/wakers.h"

enum { TASK_RUNNING = 0, TASK_DEAD = 0x80 };

// By the kernel's own tid.
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __type(key, u32);
    __type(value, struct thread_clock);
} clocks SEC(".maps");

// A perf event for each CPU, which nobody reads or waits on. Waking the readers of one is how a
// program can raise an interrupt on its own CPU.
struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, sizeof(u32));
    __uint(value_size, sizeof(u32));
} interrupters SEC(".maps");

walk_inline struct thread_clock *clock_of(struct task_struct *task)
{
    u32 tid = task->pid;
    return bpf_map_lookup_elem(&clocks, &tid);
}

walk_inline void choose_next_point(struct wait_point *point)
{
    u32 offset_ns = bpf_get_prandom_u32() % settings.period_ns;
    point->ahead_ns = point->rest_ns + offset_ns;
    point->rest_ns = settings.period_ns - offset_ns;
}

walk_inline void start_clock(u32 tid, enum thread_phase phase, u64 since_ns, u64 flags)
{
    struct thread_clock clock = { .since_ns = since_ns, .phase = phase };
    choose_next_point(&clock.blocked);
    choose_next_point(&clock.runnable);
    struct shared_tables *tables = shared_tables();
    if ((int)bpf_map_update_elem(&clocks, &tid, &clock, flags) == -E2BIG && tables)
        tables->lacks_clocks = 1;
}

walk_inline void start_running(struct thread_clock *clock, u64 now_ns)
{
    clock->phase = PHASE_ON_CPU;
    clock->since_ns = now_ns;
    clock->woken_ns = 0;
    clock->waker = (struct waker){ 0 };
}

// When the thread became runnable, or `now_ns` if it has not.
walk_inline u64 blocked_until(const struct thread_clock *clock, u64 now_ns)
{
    if (clock->phase != PHASE_BLOCKED)
        return clock->since_ns;
    if (!clock->woken_ns || clock->woken_ns > now_ns)
        return now_ns;
    // A waker on another CPU can be a little ahead of the switch.
    return clock->woken_ns > clock->since_ns ? clock->woken_ns : clock->since_ns;
}

// Whether a thread that is on a CPU has had a wait whose end no switch has told of. Some kernels
// report no switch away from certain tasks, and only from Linux 6.16 does on_switch_end make up for
// it.
walk_inline bool has_unseen_wait(const struct thread_clock *clock, u64 now_ns)
{
    return (clock->phase != PHASE_ON_CPU || clock->woken_ns > clock->since_ns) &&
           now_ns - clock->since_ns > 4 * (u64)settings.period_ns;
}

// For the current thread. It has moved on, so the wait has no stack; but it has not run for more
// than a period, or a tick would have met it.
__noinline int send_unseen_wait(struct thread_clock *clock, u64 now_ns)
{
    u32 cpu = bpf_get_smp_processor_id();
    struct scratch *scratch = scratch_of(cpu);
    if (!clock || !scratch)
        return 0;
    start_sample(scratch, bpf_get_current_task_btf(), now_ns);
    struct wait_details *wait = payload_room(scratch, sizeof(*wait));
    if (!wait)
        return 0;
    u64 end_ns = now_ns - settings.period_ns;
    if (clock->woken_ns > end_ns && clock->woken_ns <= now_ns)
        end_ns = clock->woken_ns;
    if (clock->phase == PHASE_ON_CPU)
        clock->phase = PHASE_BLOCKED;
    u64 woken_ns = blocked_until(clock, end_ns);
    *wait = (struct wait_details){ .start_ns = clock->since_ns,
                                   .woken_ns = woken_ns,
                                   .blocked_ns = woken_ns - clock->since_ns,
                                   .runnable_ns = end_ns - woken_ns,
                                   .system_call = -1,
                                   .waker = clock->waker };
    scratch->payload_size = sizeof(*wait);
    scratch->sample.flags |= SAMPLE_WAIT;
    scratch->sample.native_status = NATIVE_UNREADABLE;
    start_running(clock, end_ns);
    return send_sample(cpu);
}

// The time on the CPU since the thread's last tick, which makes its times add up. No tick stands
// for the time after the last one. The first weighs a whole period to make up for that, or threads
// that run for less than one would be missed mostly and undercounted otherwise.
walk_inline u64 take_cpu_time(struct task_struct *task, u64 now_ns)
{
    struct thread_clock *clock = clock_of(task);
    if (!clock)
        return 0;
    if (has_unseen_wait(clock, now_ns))
        send_unseen_wait(clock, now_ns);
    u64 cpu_ns = clock->cpu_ns + (now_ns - clock->since_ns);
    if (!clock->has_ticked && cpu_ns < settings.period_ns)
        cpu_ns = settings.period_ns;
    clock->has_ticked = 1;
    clock->phase = PHASE_ON_CPU;
    clock->cpu_ns = 0;
    clock->since_ns = now_ns;
    return cpu_ns;
}

// The weight that a wait is sent with, or 0.
walk_inline u64 weigh_wait(struct wait_point *point, u64 length_ns)
{
    if (length_ns >= settings.period_ns)
        return length_ns;
    // It can hold a late point of one period and an early one of the next, but no third.
    u64 weight = 0;
    for (int i = 0; i < 2 && length_ns > point->ahead_ns; i++) {
        length_ns -= point->ahead_ns;
        choose_next_point(point);
        weight += settings.period_ns;
    }
    point->ahead_ns -= length_ns;
    return weight;
}

walk_inline void describe_wait(struct wait_details *wait, const struct thread_clock *clock,
                               struct task_struct *task, const struct saved_registers *saved)
{
    wait->start_ns = clock->since_ns;
    wait->system_call = task->flags & PF_KTHREAD ? -1 : saved->system_call;
    saved_call_arguments(saved, wait->arguments);
    wait->waker = clock->waker;
    wait->on_device = BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait);
}

walk_inline void switch_out(struct task_struct *task, bool preempted, u64 *now_ns)
{
    struct thread_clock *clock = clock_of(task);
    u32 state = task->__state;
    enum thread_phase phase = preempted || state == TASK_RUNNING ? PHASE_RUNNABLE : PHASE_BLOCKED;
    if (!clock) {
        struct shared_tables *tables = shared_tables();
        if (tables && !(state & TASK_DEAD) && current_is_selected(tables, task_pid(task)))
            start_clock(task->pid, phase, bpf_ktime_get_ns(), BPF_NOEXIST);
        return;
    }
    if (state & TASK_DEAD) {
        u32 tid = task->pid;
        bpf_map_delete_elem(&clocks, &tid);
        return;
    }
    *now_ns = bpf_ktime_get_ns();
    if (has_unseen_wait(clock, *now_ns))
        send_unseen_wait(clock, *now_ns);
    clock->cpu_ns += *now_ns - clock->since_ns;
    clock->since_ns = *now_ns;
    clock->phase = phase;
}

walk_inline void raise_interrupt(void *context)
{
    u32 nothing = 0;
    bpf_perf_event_output(context, &interrupters, BPF_F_CURRENT_CPU, &nothing, sizeof(nothing));
}

static const char symbol_format[] = "%ps";

// A stack of the current task begins with this program, and the tracepoint's ways of calling it.
__noinline int count_tracing_frames(struct resumption *resumed)
{
    enum { MOST = 12 };
    static const union {
        char text[8];
        u64 word;
    } starts[] = { { "bpf_trac" }, { "__bpf_tr" }, { "__tracei" } };

    int count = 0;
    for (int i = 0; resumed && i < MOST; i++) {
        u64 name[2] = { 0 };
        bpf_snprintf((char *)name, sizeof(name), symbol_format, (__u64 *)&resumed->kernel[i],
                     sizeof(u64));
        if (name[0] == starts[0].word || name[0] == starts[1].word || name[0] == starts[2].word)
            count = i + 1;
    }
    return count;
}

walk_inline void request_stack(void *context, struct task_struct *task,
                               const struct thread_clock *clock, const struct wait_details *times,
                               bool is_current)
{
    struct scratch *scratch = scratch_of(bpf_get_smp_processor_id());
    struct shared_tables *tables = shared_tables();
    if (!scratch || !tables)
        return;
    struct resumption *resumed = &scratch->resumed;
    if (resumed->tid) // The last one's interrupt has not come.
        __sync_fetch_and_add(&tables->lost_samples, 1);

    const struct saved_registers *saved = saved_registers_of(task);
    resumed->pc = saved->pc;
    resumed->sp = saved->sp;
    resumed->wait = *times;
    describe_wait(&resumed->wait, clock, task, saved);
    long size = bpf_get_task_stack(task, resumed->kernel, sizeof(resumed->kernel), 0);
    if (is_current)
        size = bpf_get_task_stack(task, resumed->kernel, sizeof(resumed->kernel),
                                  count_tracing_frames(resumed) & BPF_F_SKIP_FIELD_MASK);
    resumed->kernel_count = size > 0 ? (u64)size / sizeof(u64) : 0;
    resumed->tid = task->pid;
    raise_interrupt(context);
}

// `now_ns` is 0 if the clock has not been read yet.
walk_inline void switch_in(void *context, struct task_struct *task, u64 now_ns, bool is_current)
{
    struct thread_clock *clock = clock_of(task);
    if (!clock)
        return;
    if (!now_ns)
        now_ns = bpf_ktime_get_ns();
    if (clock->phase != PHASE_ON_CPU && now_ns > clock->since_ns) {
        struct wait_details times = { .woken_ns = blocked_until(clock, now_ns) };
        times.blocked_ns = weigh_wait(&clock->blocked, times.woken_ns - clock->since_ns);
        times.runnable_ns = weigh_wait(&clock->runnable, now_ns - times.woken_ns);
        if (times.blocked_ns || times.runnable_ns)
            request_stack(context, task, clock, &times, is_current);
    }
    start_running(clock, now_ns);
}

walk_inline void note_waking(struct task_struct *task, void *stack_address)
{
    struct thread_clock *clock = clock_of(task);
    struct shared_tables *tables = shared_tables();
    if (!clock || !tables)
        return;
    clock->woken_ns = bpf_ktime_get_ns();
    u64 length_ns = clock->woken_ns - clock->since_ns;
    if (length_ns < settings.period_ns && length_ns <= clock->blocked.ahead_ns)
        return; // This wait will not be sent.

    struct waker waker = current_waker(tables, stack_address);
    // The kernel's answer to the thread's own packet, as when it connects.
    if (waker.kind == WOKEN_BY_THREAD && waker.tid == task_tid(task))
        waker = (struct waker){ .kind = WOKEN_BY_INTERRUPT };
    clock->waker = waker;
}

walk_inline bool is_listed(const struct thread_clock *clock)
{
    u64 changed_ns = clock->woken_ns > clock->since_ns ? clock->woken_ns : clock->since_ns;
    return clock->phase != PHASE_ON_CPU && changed_ns >= exchange.listed_from_ns &&
           changed_ns < exchange.listed_until_ns;
}

// Describes a thread that is off the CPU, for user space to take its stack.
walk_inline void describe_waiting(struct waiting_record *record, struct task_struct *task,
                                  const struct thread_clock *clock)
{
    u64 now_ns = bpf_ktime_get_ns();
    describe_task(&record->sample, task, now_ns);
    record->kernel_tid = task->pid;
    // `woken_ns` may be left from an earlier wait.
    bool is_asleep = clock->phase == PHASE_BLOCKED && task->__state != TASK_RUNNING;
    record->wait.woken_ns = is_asleep ? now_ns : blocked_until(clock, now_ns);
    record->wait.blocked_ns = record->wait.woken_ns - clock->since_ns;
    record->wait.runnable_ns = now_ns - record->wait.woken_ns;
    const struct saved_registers *saved = saved_registers_of(task);
    describe_wait(&record->wait, clock, task, saved);
    if (has_user_stack(task)) {
        start_native_walk(&record->walk, task);
        record->sample.native_status = NATIVE_MORE;
    }
    long size = bpf_get_task_stack(task, record->kernel, sizeof(record->kernel), 0);
    record->sample.kernel_count = size > 0 ? (u64)size / sizeof(u64) : 0;
}

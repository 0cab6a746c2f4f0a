// How the tracer takes a sample.
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "engine/ptrace/internal.h"
#include "target/memory/stack_copy.h"
#include "target/proc/libc_threads.h"

// Maps are read after the pause, except for a process that is so young that it may not live that
// long, and for one that unloads code.
enum { YOUNG_SAMPLES = 2 };
#define UNLOAD_MEMORY_NS (5 * NS_PER_S)

#define OWN_CPU_SHARE 0.8
enum { WAKE_UP_SKIP_LIMIT = 8, FIRST_RESTART_CODE = 512, LAST_RESTART_CODE = 516 };

enum code_change tracer_update_code(struct tracer *tracer, struct traced_thread *thread,
                                    u64 time_ns, bool is_late)
{
    struct traced_process *process = thread->process;
    struct code_look look = { &tracer->modules, tracer->queue, thread->tid, time_ns, is_late };
    enum code_change change = maps_poller_update(&process->code, &look);
    if (change == CODE_REMOVED)
        process->unloaded_ns = time_ns;
    // A file is best opened at once, while it is still there.
    if (change == CODE_ADDED || change == CODE_REMOVED)
        event_queue_wake(tracer->queue);
    return change;
}

// Whether the scheduler is apt to take the CPU away in that call, however little time it takes.
// Those that read the thread's CPU time have it notice that a slice is used up.
static bool yields(s64 system_call)
{
    return system_call == SYS_futex || system_call == SYS_sched_yield ||
           system_call == SYS_clock_gettime || system_call == SYS_getrusage ||
           system_call == SYS_times;
}

// Since this was last asked.
static bool has_slept(struct traced_thread *thread)
{
    u64 waits = schedstat_waits(&thread->meter);
    bool has_more = waits > thread->waits + thread->stops;
    thread->waits = waits;
    thread->stops = 0;
    return has_more;
}

// A thread that waits for a CPU counts as running. If the timer took the CPU from it, where it
// stands is as good a sample as any. But if it has just been woken, that is where it slept.
static bool was_only_waiting(struct traced_thread *thread, const struct thread_registers *registers,
                             bool was_queued)
{
    u64 code = -registers->registers.general[REGISTER_RESULT];
    if (registers->system_call < 0)
        return false;
    if (code == EINTR || (code >= FIRST_RESTART_CODE && code <= LAST_RESTART_CODE))
        return true;
    return was_queued && (yields(registers->system_call) || has_slept(thread));
}

static struct taken_sample *new_sample(const struct tracer *tracer,
                                       const struct traced_thread *thread, u64 time_ns, u64 due)
{
    const struct traced_process *process = thread->process;
    struct taken_sample *sample = taken_sample_new();
    sample->raw = (struct raw_sample){
        .time_ns = time_ns,
        .pid = process->pid,
        .tid = thread->tid,
        .inner_pid = process->inner_pid,
        .inner_tid = thread->inner_tid,
        .uid = process->uid,
        .cpu = thread->state.cpu,
        .native_status = NATIVE_MORE,
        .mappings_are_checked = true,
    };
    memcpy(sample->comm, thread->state.comm, sizeof(sample->comm));
    sample->extra_periods = (u32)(due - 1);
    return sample;
}

static struct remote_copy copy_job(struct tracer *tracer, struct traced_thread *thread,
                                   struct taken_sample *sample)
{
    struct traced_process *process = thread->process;
    return (struct remote_copy){
        .configs = &process->code.process->runtimes->configs,
        .copied_code = &process->copied_code,
        .thread = &thread->remote,
        .cache = &tracer->cache,
        .memo = &tracer->memo,
        .tid = thread->tid,
        .inner_tid = thread->inner_tid,
        .stack = &sample->managed,
        .copies = &tracer->copies,
    };
}

static bool copy_stack(struct tracer *tracer, struct traced_thread *thread,
                       const struct thread_registers *registers)
{
    const struct traced_process *process = thread->process;
    if (thread->thread_register != registers->thread_register) {
        struct live_memory live = live_memory_of(thread->tid);
        thread->thread_register = registers->thread_register;
        thread->thread_pointer = pthread_id_at(&live.memory, thread->thread_register);
        thread->stack_top = stack_copy_thread_top(thread->tid, thread->thread_pointer);
    }
    struct stack_bounds bounds = { process->stack_top, thread->stack_top,
                                   process->code.process->runs_go };
    copied_memory_clear(&tracer->copies);
    stack_copy_take(&tracer->copies, thread->tid, &registers->registers, &bounds);
    if (!tracer->copies.bytes.count && errno == EPERM)
        return false;

    u64 pc = registers->registers.pc;
    const struct mapping *code = address_space_find(&process->code.process->space, pc, UINT64_MAX);
    if (!code || !code->module)
        native_stack_copy_code(&tracer->copies, thread->tid, pc);
    return true;
}

static bool reads_maps_in_pause(const struct traced_process *process, u64 now_ns)
{
    return process->samples < YOUNG_SAMPLES ||
           (process->unloaded_ns && now_ns < process->unloaded_ns + UNLOAD_MEMORY_NS);
}

// 0 if this pause turns out to be of no use.
static u64 count_due(struct tracer *tracer, struct traced_thread *thread,
                     const struct thread_registers *registers, u64 now_ns)
{
    struct thread_times before = thread->times;
    tracer_read_times(thread, now_ns);
    tracer_limit_budget(tracer, thread,
                        thread->times.cpu_ns - min_u64(before.cpu_ns, thread->times.cpu_ns));
    thread->progressed_ns = now_ns;
    u64 due = sample_budget_due(&thread->budget, now_ns, thread->times.cpu_ns);
    if (!due || registers->system_call == SYS_execve)
        return 0;
    // One that had a CPU nearly all the time lost it only to us.
    bool was_queued =
        thread->times.arrivals != before.arrivals &&
        sample_budget_share(&thread->budget, now_ns, thread->times.cpu_ns) < OWN_CPU_SHARE;
    if (was_only_waiting(thread, registers, was_queued) &&
        ++thread->wake_ups_skipped < WAKE_UP_SKIP_LIMIT)
        return 0;
    thread->wake_ups_skipped = 0;
    return due;
}

struct taken_sample *tracer_copy(struct tracer *tracer, struct traced_thread *thread,
                                 const struct thread_registers *registers)
{
    struct traced_process *process = thread->process;
    u64 now_ns = clock_now_ns();
    u64 due = count_due(tracer, thread, registers, now_ns);
    if (!due)
        return NULL;
    struct live_memory live = live_memory_of(thread->tid);
    if (reads_maps_in_pause(process, now_ns))
        tracer_update_code(tracer, thread, now_ns, false);
    process_prepare_runtimes(process->code.process, &live.memory);
    if (!copy_stack(tracer, thread, registers)) {
        tracer_give_up(tracer, thread, UNATTRIBUTED_FORBIDDEN);
        return NULL;
    }

    struct taken_sample *sample = new_sample(tracer, thread, now_ns, due);
    sample->registers = registers->registers;
    sample->raw.thread_pointer = thread->thread_pointer;
    sample->configs_stamp = runtime_set_configs(process->code.process->runtimes)->stamp;
    if (sample->configs_stamp) {
        struct remote_copy job = copy_job(tracer, thread, sample);
        remote_copy_frames(&job, thread->thread_pointer, &registers->registers);
        remote_copy_keep(&job);
    }
    return sample;
}

static void queue_sample(struct tracer *tracer, struct traced_thread *thread,
                         struct taken_sample *sample)
{
    u64 now_ns = sample->raw.time_ns;
    bool is_news = remote_thread_is_news(&thread->remote, &sample->managed);
    sample_budget_pay(&thread->budget, sample->extra_periods + 1, now_ns, thread->times.cpu_ns);
    thread->was_sampled = true;
    thread->hindrance = UNATTRIBUTED_LATE;
    thread->process->samples += thread->process->samples < YOUNG_SAMPLES;

    copied_memory_add_all(&sample->memory, &tracer->copies);
    event_queue_push(tracer->queue,
                     (struct queued_event){ .kind = QUEUED_SAMPLE, .sample = sample });
    if (is_news)
        event_queue_wake(tracer->queue);
}

// A sample that is dropped here is still owed, and so is taken again at the next tick.
void tracer_submit(struct tracer *tracer, struct traced_thread *thread, struct taken_sample *sample)
{
    struct traced_process *process = thread->process;
    u64 time_ns = sample->raw.time_ns;
    bool is_doubtful = !reads_maps_in_pause(process, time_ns) &&
                       tracer_update_code(tracer, thread, time_ns, true) == CODE_REMOVED;
    if (is_doubtful ||
        sample->configs_stamp != runtime_set_configs(process->code.process->runtimes)->stamp) {
        map_free(&process->copied_code);
        taken_sample_free(sample);
    } else {
        queue_sample(tracer, thread, sample);
    }
}

bool tracer_sample_preempted(struct tracer *tracer, struct traced_thread *thread,
                             const struct preempted_thread *held)
{
    u64 now_ns = thread->looked_ns;
    u64 due = sample_budget_due(&thread->budget, now_ns, thread->times.cpu_ns);
    if (!due)
        return true;
    struct taken_sample *sample = new_sample(tracer, thread, now_ns, due);
    sample->raw.native_status = NATIVE_ROOT;
    sample->raw.lacks_native = true;
    copied_memory_clear(&tracer->copies);
    struct remote_copy job = copy_job(tracer, thread, sample);
    sample->raw.thread_pointer = remote_copy_thread_pointer(&job);
    remote_copy_frames(&job, sample->raw.thread_pointer, NULL);

    bool is_true = preempted_thread_has_stayed(&thread->meter, held) &&
                   managed_stack_stands_alone(&sample->managed);
    if (is_true && managed_stack_next_code(&sample->managed, &(struct code_cursor){ 0 })) {
        remote_copy_keep(&job);
        queue_sample(tracer, thread, sample);
        return true;
    }
    taken_sample_free(sample);
    if (is_true)
        tracer_write_off(tracer, thread, due, UNATTRIBUTED_NO_PAUSE);
    thread->hindrance = is_true ? UNATTRIBUTED_LATE : UNATTRIBUTED_STACK_CHANGED;
    return is_true;
}

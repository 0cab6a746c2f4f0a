// How the tracer samples threads without a stop: it moves to their CPU, and reads the managed
// frames of the one that it has preempted. See realtime_thread.h.
//
// Only a thread that lost the CPU to us, at a moment of our choosing, is a fair sample. One that
// waits for its turn stands where it slept, or in a call that had the scheduler look at the time.
#include "base/clock.h"
#include "engine/ptrace/internal.h"
#include "engine/realtime_thread.h"

// Long enough for the scheduler to forget the time that we have just had.
#define NAP_NS (150 * NS_PER_US)
enum { NAP_LIMIT = 3 };

// To get a CPU takes about as long each time. If it took several times the least, we had to wait.
#define DELAY_SLACK_NS (30 * NS_PER_US)
enum { DELAY_FACTOR = 3 };

static bool was_prompt(u64 *least_ns, u64 since_ns)
{
    u64 now_ns = clock_now_ns();
    u64 delay_ns = now_ns - min_u64(since_ns, now_ns);
    *least_ns = *least_ns ? min_u64(*least_ns, delay_ns) : delay_ns;
    return delay_ns <= DELAY_FACTOR * *least_ns + DELAY_SLACK_NS;
}

// The one that has run for at least that long since its times were last read, and is behind us now.
// It may have come to the CPU that many times.
static struct traced_thread *find_preempted(struct tracer *tracer, u32 cpu, u64 least_ns,
                                            u64 arrivals, struct preempted_thread *held)
{
    struct traced_thread *found = NULL;
    for (size_t i = 0; i < tracer->on_cpu.count; i++) {
        struct traced_thread *thread = tracer->on_cpu.items[i];
        struct thread_times before = thread->times;
        if (!tracer_read_times(thread, clock_now_ns()))
            continue;
        u64 run_ns = thread->times.cpu_ns - min_u64(before.cpu_ns, thread->times.cpu_ns);
        tracer_limit_budget(tracer, thread, run_ns);
        // A kernel that counts no arrivals counts time only to the tick.
        if (!before.arrivals ||
            (run_ns >= least_ns && thread->times.arrivals <= before.arrivals + arrivals))
            found = thread;
    }
    if (!found || !preempted_thread_read_state(&found->meter, cpu, found->times, held))
        return NULL;
    found->state = held->state;
    return tracer_has_new_program(found) ? NULL : found;
}

static bool nap(struct tracer *tracer)
{
    u64 until_ns = clock_now_ns() + NAP_NS;
    struct timespec until = clock_deadline(until_ns);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
    return was_prompt(&tracer->least_wake_ns, until_ns);
}

static void sample_cpu(struct tracer *tracer, u32 cpu)
{
    bool has_to_move = sched_getcpu() != (int)cpu;
    u64 start_ns = clock_now_ns();
    if (!realtime_thread_pin(cpu)) {
        for (size_t i = 0; i < tracer->on_cpu.count; i++)
            tracer_give_up(tracer, tracer->on_cpu.items[i], UNATTRIBUTED_NO_PAUSE);
        return;
    }
    bool is_fair = has_to_move && was_prompt(&tracer->least_move_ns, start_ns);
    for (u32 naps = 0;; naps++) {
        struct preempted_thread held;
        struct traced_thread *thread = naps ? find_preempted(tracer, cpu, NAP_NS * 2 / 3, 1, &held)
                                            : find_preempted(tracer, cpu, 1, 0, &held);
        if (thread && is_fair && tracer_sample_preempted(tracer, thread, &held))
            return;
        if (naps == NAP_LIMIT || (naps && is_fair && !thread)) // Then another task has the CPU.
            return;
        is_fair = nap(tracer);
    }
}

static int compare_cpus(const void *a, const void *b)
{
    return compare_u64((*(struct traced_thread *const *)a)->state.cpu,
                       (*(struct traced_thread *const *)b)->state.cpu);
}

static bool has_runtime(struct tracer *tracer, struct traced_thread *thread)
{
    const struct maps_poller *code = &thread->process->code;
    if (runtime_set_has_chain(code->process->runtimes))
        return true;
    bool is_readable = tracer_update_code(tracer, thread, clock_now_ns(), false) != CODE_UNREADABLE;
    if (runtime_set_has_chain(code->process->runtimes))
        thread->hindrance = UNATTRIBUTED_LATE;
    else
        tracer_give_up(tracer, thread,
                       is_readable ? UNATTRIBUTED_NO_PAUSE : UNATTRIBUTED_FORBIDDEN);
    return runtime_set_has_chain(code->process->runtimes);
}

void tracer_preempt(struct tracer *tracer, traced_threads *threads)
{
    vector_sort(threads, compare_cpus);
    bool has_moved = false;
    for (size_t i = 0; i < threads->count;) {
        u32 cpu = threads->items[i]->state.cpu;
        tracer->on_cpu.count = 0;
        for (; i < threads->count && threads->items[i]->state.cpu == cpu; i++) {
            if (!threads->items[i]->is_gone && has_runtime(tracer, threads->items[i]))
                vector_push(&tracer->on_cpu, threads->items[i]);
        }
        if (tracer->on_cpu.count)
            sample_cpu(tracer, cpu);
        has_moved |= tracer->on_cpu.count > 0;
    }
    if (has_moved)
        realtime_thread_unpin();
}

#include "engine/off_cpu_poller.h"

#include <errno.h>
#include <signal.h>

#include "base/clock.h"
#include "base/scope.h"
#include "collect/collector_observers.h"
#include "collect/collector_samples.h"
#include "collect/wait_reason.h"
#include "target/memory/cached_memory.h"
#include "target/proc/blocked_thread.h"
#include "target/proc/libc_threads.h"
#include "target/proc/schedstat.h"

#define LEAST_INTERVAL_NS (5 * NS_PER_MS)
#define MOST_INTERVAL_NS (10 * NS_PER_MS)
#define PIECE_NS (500 * NS_PER_MS)
#define YOUTH_NS (200 * NS_PER_MS)

// With many threads, the rounds draw apart so as to take no more than this share of our time.
enum { POLL_SHARE = 20 };

struct polled_thread {
    u64 start_ns;              // Of the accounting.
    struct thread_times first; // At that time.
    u64 looked_ns;
    u64 gone_ns; // When it was first found to be gone, or 0.
    struct thread_times last;
    u64 paid_blocked_ns, paid_runnable_ns;

    // The wait that it was last found in.
    bool is_waiting;
    bool is_noted; // Its unpaid part has been written as an open wait.
    u64 unpaid_since_ns;
    struct raw_sample sample; // Without its pointers.
    struct wait_details wait;
    struct native_stack native;
    struct managed_stack managed;
};

static void free_stacks(void *state)
{
    struct polled_thread *polled = state;
    native_stack_free(&polled->native);
    managed_stack_free(&polled->managed);
}

static const struct slot_type polled_slot = { .size = sizeof(struct polled_thread),
                                              .destroy = free_stacks };

struct look {
    struct collector *collector;
    struct process *process;
    struct thread *thread;
    struct polled_thread *polled; // NULL before its first poll.
};

static void write_wait(const struct look *look, u64 until_ns, bool is_open)
{
    struct polled_thread *polled = look->polled;
    polled->wait.start_ns = polled->unpaid_since_ns;
    polled->wait.blocked_ns = until_ns - polled->unpaid_since_ns;
    polled->is_noted = is_open;

    struct live_memory live = live_memory_of(look->thread->tid);
    struct raw_sample sample = polled->sample;
    sample.wait = &polled->wait;
    sample.wait_is_open = is_open;
    sample.managed = managed_stack_walks(&polled->managed);
    sample.memory = &live.memory;
    collector_add_sample(look->collector, look->process, &sample, &polled->native);
}

// Writes the wait that the thread is in, as far as that time.
static void pay_wait(const struct look *look, u64 until_ns)
{
    struct polled_thread *polled = look->polled;
    if (!polled->is_waiting || until_ns <= polled->unpaid_since_ns)
        return;
    write_wait(look, until_ns, false);
    polled->paid_blocked_ns += polled->wait.blocked_ns;
    polled->unpaid_since_ns = until_ns;
}

// The wait ended at some moment between the last look and that time.
static void end_wait(const struct look *look, u64 latest_ns)
{
    u64 looked_ns = look->polled->looked_ns;
    pay_wait(look, looked_ns + excess_u64(latest_ns, looked_ns) / 2);
    look->polled->is_waiting = false;
    look->thread->is_known_awake = true;
}

static struct raw_sample sample_of(const struct look *look, u64 time_ns)
{
    return (struct raw_sample){
        .time_ns = time_ns,
        .pid = look->process->pid,
        .tid = look->thread->tid,
        .native_status = NATIVE_ROOT,
    };
}

// Where the thread stood meanwhile is not known.
static void pay_runnable(const struct look *look, u64 least_ns)
{
    struct polled_thread *polled = look->polled;
    u64 owed_ns = excess_u64(excess_u64(polled->last.runnable_ns, polled->first.runnable_ns),
                             polled->paid_runnable_ns);
    if (!owed_ns || owed_ns < least_ns)
        return;
    polled->paid_runnable_ns += owed_ns;
    struct wait_details wait = {
        .woken_ns = excess_u64(polled->looked_ns, owed_ns),
        .runnable_ns = owed_ns,
        .system_call = -1,
    };
    struct raw_sample sample = sample_of(look, polled->looked_ns);
    sample.wait = &wait;
    sample.mark = "[waiting for a CPU]";
    sample.lacks_managed = true;
    collector_add_sample(look->collector, look->process, &sample, &(struct native_stack){ 0 });
}

// False if the thread is not blocked, or has moved while its stack was read.
static bool read_wait(const struct look *look, u64 now_ns)
{
    struct polled_thread *polled = look->polled;
    u32 tid = look->thread->tid;
    struct blocked_thread blocked;
    if (!blocked_thread_read(tid, &blocked) || blocked.call.number < 0)
        return false;

    struct live_memory live = live_memory_of(tid);
    scoped(cached_memory_clear) struct cached_memory memory = cached_memory_of(&live.memory);
    struct native_walk start = blocked_thread_walk(&blocked);
    struct raw_sample sample = sample_of(look, now_ns);
    sample.thread_pointer = look->thread->pthread_id;
    if (!sample.thread_pointer)
        sample.thread_pointer = pthread_find_id(&memory.memory, tid);
    sample.inner_tid = look->thread->inner_tid;
    sample.native_status = NATIVE_MORE;
    sample.resume = &start;
    sample.memory = &memory.memory;
    collector_walk_blocked(look->collector, look->process, &sample, &polled->native,
                           &polled->managed);

    polled->sample = sample;
    polled->sample.resume = NULL;
    polled->wait = (struct wait_details){
        .system_call = blocked.call.number,
        .arguments = { blocked.call.arguments[0], blocked.call.arguments[1] },
    };
    return blocked_thread_has_stayed(tid, &blocked);
}

// The counts are exact while a thread is blocked, so this wait takes whatever is still unpaid.
static void begin_wait(const struct look *look)
{
    struct polled_thread *polled = look->polled;
    u64 accounted_ns = excess_u64(polled->last.cpu_ns, polled->first.cpu_ns) +
                       excess_u64(polled->last.runnable_ns, polled->first.runnable_ns) +
                       polled->paid_blocked_ns;
    polled->is_waiting = true;
    look->thread->is_known_awake = false;
    polled->unpaid_since_ns = polled->start_ns + accounted_ns;
    // At once, so that its managed frames are named while they exist. It must end later than it
    // begins in the file's units too, or it would supersede the open wait that goes on from it.
    pay_wait(look, max_u64(polled->looked_ns, polled->unpaid_since_ns + NS_PER_US));
}

static struct polled_thread *start_accounting(const struct look *look, struct thread_times times,
                                              u64 now_ns)
{
    struct polled_thread *polled = slots_add(&look->thread->slots, &polled_slot);
    look->thread->is_known_awake = true;
    // The kernel's counts begin with the thread, unless it is older than we are or has run an exec.
    bool is_new = look->thread->tid != look->process->pid &&
                  look->thread->start_ns > collector_processes(look->collector)->begin_ns;
    polled->start_ns = is_new ? look->thread->start_ns : now_ns;
    if (!is_new)
        polled->first = times;
    return polled;
}

// An engine that polls may learn of an exit much later than we do.
static void note_end(const struct look *look)
{
    struct thread *thread = look->thread;
    struct polled_thread *polled = look->polled;
    if (!thread->end_ns && !polled->gone_ns &&
        tgkill((pid_t)look->process->pid, (pid_t)thread->tid, 0) < 0 && errno == ESRCH)
        polled->gone_ns = clock_now_ns();
    if (polled->gone_ns && thread->end_ns > polled->gone_ns) {
        thread->end_ns = polled->gone_ns;
        thread->row_is_current = false;
    }
    if (!thread->end_ns && !polled->gone_ns)
        return;
    end_wait(look, thread->end_ns ? thread->end_ns : polled->gone_ns);
    pay_runnable(look, 0);
}

static void look_at(struct look *look, const struct off_cpu_poller *poller)
{
    struct schedstat meter = schedstat_of(look->thread->tid);
    struct thread_times times;
    if (look->thread->end_ns || !schedstat_times(&meter, &times)) {
        if (look->polled)
            note_end(look);
        return;
    }

    u64 now_ns = clock_now_ns();
    if (!look->polled)
        look->polled = start_accounting(look, times, now_ns);
    struct polled_thread *polled = look->polled;
    bool has_run = !times.arrivals || times.arrivals != polled->last.arrivals;
    if (has_run)
        end_wait(look, excess_u64(now_ns, excess_u64(times.runnable_ns, polled->last.runnable_ns)));
    // A thread's creator often names it a moment after it has started.
    struct thread_stat stat;
    if ((has_run || now_ns < look->thread->start_ns + YOUTH_NS) && schedstat_state(&meter, &stat))
        thread_set_comm(look->thread, stat.comm);
    polled->last = times;
    polled->looked_ns = now_ns;

    pay_runnable(look, poller->period_ns);
    if (!polled->is_waiting && read_wait(look, now_ns))
        begin_wait(look);
    else if (poller->live && now_ns >= polled->unpaid_since_ns + PIECE_NS)
        pay_wait(look, now_ns);
    else if (!poller->live && polled->is_waiting && !polled->is_noted &&
             now_ns >= polled->unpaid_since_ns + LONG_WAIT_NS)
        write_wait(look, now_ns, true);
}

static void cut_wait(struct look *look, const struct off_cpu_poller *poller)
{
    if (look->polled)
        pay_wait(look, look->polled->looked_ns);
}

static void finish_accounting(struct look *look, const struct off_cpu_poller *poller)
{
    if (!look->polled)
        return;
    pay_wait(look,
             look->thread->end_ns ? look->thread->end_ns : collector_now_ns(poller->collector));
    pay_runnable(look, 0);
}

static void each_thread(const struct off_cpu_poller *poller,
                        void (*visit)(struct look *look, const struct off_cpu_poller *poller))
{
    struct collector *collector = poller->collector;
    for (struct map_entry entry = { 0 };
         map_next(&collector_processes(collector)->by_pid, &entry);) {
        for (struct process *process = *(struct process **)entry.value; process;
             process = process->earlier) {
            for (struct map_entry member = { 0 };
                 !process_is_left_out(process) && map_next(&process->threads, &member);) {
                struct thread *thread = member.value;
                struct polled_thread *polled = slots_find(&thread->slots, &polled_slot);
                visit(&(struct look){ collector, process, thread, polled }, poller);
            }
        }
    }
}

void off_cpu_poller_run(struct off_cpu_poller *poller)
{
    u64 now_ns = clock_now_ns();
    if (!poller->collector || now_ns < poller->next_ns)
        return;
    u64 start_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    each_thread(poller, look_at);
    u64 cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
    u64 interval_ns = min_u64(max_u64(poller->period_ns, LEAST_INTERVAL_NS), MOST_INTERVAL_NS);
    // A round that opens files costs far more than the next will.
    poller->next_ns = now_ns + max_u64(interval_ns, POLL_SHARE * min_u64(cost_ns, poller->cost_ns));
    poller->cost_ns = cost_ns;
}

void off_cpu_poller_cut(struct off_cpu_poller *poller)
{
    if (poller->collector)
        each_thread(poller, cut_wait);
}

void off_cpu_poller_finish(struct off_cpu_poller *poller)
{
    if (!poller->collector)
        return;
    each_thread(poller, look_at);
    each_thread(poller, finish_accounting);
}

// The thread has been sampled on a CPU, and so has left its wait.
static void on_sample(void *collector, struct process *process, u32 tid, u64 time_ns)
{
    struct thread *thread = map_find(&process->threads, &tid);
    struct polled_thread *polled = thread ? slots_find(&thread->slots, &polled_slot) : NULL;
    if (polled && time_ns > polled->looked_ns)
        end_wait(&(struct look){ collector, process, thread, polled }, time_ns);
}

struct off_cpu_poller off_cpu_poller_start(struct collector *collector, u64 period_ns, bool live)
{
    collector_add_observer(
        collector, (struct collector_observer){ .context = collector, .on_sample = on_sample });
    return (struct off_cpu_poller){ .collector = collector, .period_ns = period_ns, .live = live };
}

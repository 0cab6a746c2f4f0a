// When each process's RSS is read.
#include <sys/sysinfo.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/scope.h"
#include "collect/internal.h"
#include "collect/rss/internal.h"

// For a young process. Also for one that grows, if its end will not be seen.
#define SHORTEST_INTERVAL_NS (10 * NS_PER_MS)

enum { READINGS_PER_ROUND = 64, GROWTH_BYTES = 256 << 10, LARGE_BYTES = 64 << 20 };

struct pace {
    u64 interval_ns;     // Just under the time between drains.
    u64 idle_spacing_ns; // Between readings of any processes that do not run.
    u32 share;           // Rounds take no more than this fraction of a CPU.
};

static const struct pace record_pace = { 90 * NS_PER_MS, 25 * NS_PER_MS, 200 };
static const struct pace agent_pace = { 800 * NS_PER_MS, 100 * NS_PER_MS, 1000 };

static const struct pace *pace_of(const struct rss_tracker *tracker)
{
    return tracker->processes->run_id ? &agent_pace : &record_pace;
}

static bool has_memory(const struct process *process)
{
    return !process->end_ns && !process->is_kernel && !process_is_left_out(process);
}

static bool read_status(struct rss_tracker *tracker, const struct process *process,
                        struct memory_status *out)
{
    if (memory_status_read(process->pid, &tracker->text, out))
        return true;
    // A first thread that has exited shows no memory.
    for (struct map_entry entry = { 0 }; map_next(&process->threads, &entry);) {
        const struct thread *thread = entry.value;
        if (!thread->end_ns && thread->tid != process->pid)
            return memory_status_read(thread->tid, &tracker->text, out);
    }
    return false;
}

static void read_process(struct rss_tracker *tracker, struct process *process)
{
    struct rss_state *state = rss_state_of(process);
    struct unsettled_reading reading = { .pid = process->pid };
    u64 before_ns = clock_now_ns();
    bool is_read = read_status(tracker, process, &reading.status);
    state->read_ns = reading.time_ns = clock_now_ns();
    state->is_active = state->is_growing = false;
    if (!is_read)
        return;
    state->seen_ns = before_ns;
    u64 bytes = reading.status.anonymous_bytes + reading.status.file_bytes;
    state->is_active = state->last.time_ns && bytes != rss_bytes(&state->last);
    state->is_growing = (state->last.time_ns || process->start_ns) &&
                        bytes > rss_bytes(&state->last) + GROWTH_BYTES;
    vector_push(&tracker->unsettled, reading);
    if (!tracker->options.source_sees_ends)
        oom_watch_follow(&tracker->oom, process->pid, state, bytes);
}

struct due_process {
    struct process *process;
    u64 due_ns;
    bool is_idle;
    bool is_urgent; // Worth a wake-up of its own.
};

// Without the last sizes, a source knows only the peak of all the pid's programs.
static bool will_see_peak(const struct rss_tracker *tracker, const struct process *process,
                          const struct rss_state *state)
{
    return tracker->options.source_sees_ends &&
           (tracker->has_seen_last_sizes || process_was_forked(process) ||
            (state->knows_earlier_peak &&
             state->last.high_water_bytes > state->earlier_peak_bytes));
}

static struct due_process due_of(const struct rss_tracker *tracker, struct process *process)
{
    const struct pace *pace = pace_of(tracker);
    const struct rss_state *state = rss_state_of(process);
    bool sees_ends = tracker->options.source_sees_ends;
    u64 since_ns = max_u64(state->read_ns, process->start_ns);
    u64 interval_ns = pace->interval_ns;
    if (pace == &record_pace && process->start_ns)
        interval_ns =
            min_u64(interval_ns, max_u64(SHORTEST_INTERVAL_NS, (since_ns - process->start_ns) / 2));
    if (pace == &record_pace && state->is_growing && !will_see_peak(tracker, process, state))
        interval_ns = SHORTEST_INTERVAL_NS;
    if (!state->read_ns && process->start_ns && !sees_ends)
        interval_ns = 0;

    bool is_urgent = interval_ns < pace->interval_ns;
    bool is_idle = !is_urgent && !state->is_active;
    if (is_idle && state->read_ns)
        interval_ns =
            max_u64(interval_ns, pace->idle_spacing_ns * tracker->processes->by_pid.count);
    return (struct due_process){ process, since_ns + interval_ns, is_idle, is_urgent };
}

static int compare_due(const void *left, const void *right)
{
    const struct due_process *a = left, *b = right;
    return compare_u64(a->is_idle, b->is_idle) ?: compare_u64(a->due_ns, b->due_ns);
}

static void want_round(struct rss_tracker *tracker, struct due_process due)
{
    if (due.is_urgent)
        tracker->wanted_ns = min_u64(tracker->wanted_ns, due.due_ns);
}

static void run_round(struct rss_tracker *tracker, u64 now_ns)
{
    scoped(vector_release) vector(struct due_process) all = { 0 };
    tracker->wanted_ns = UINT64_MAX;
    for (struct map_entry entry = { 0 }; map_next(&tracker->processes->by_pid, &entry);) {
        struct process *process = *(struct process **)entry.value;
        if (!has_memory(process))
            continue;
        struct due_process due = due_of(tracker, process);
        if (due.due_ns <= now_ns)
            vector_push(&all, due);
        else
            want_round(tracker, due);
    }
    if (all.count > READINGS_PER_ROUND)
        vector_sort(&all, compare_due);
    for (size_t i = 0; i < min_u64(all.count, READINGS_PER_ROUND); i++) {
        read_process(tracker, all.items[i].process);
        want_round(tracker, due_of(tracker, all.items[i].process));
    }
    if (!tracker->options.source_sees_ends)
        oom_watch_poll(tracker, false);
}

// Of each process that outlives the recording, or the agent's interval.
static void take_last_readings(struct rss_tracker *tracker)
{
    u64 now_ns = tracker->collector->now_ns;
    rss_settle(tracker, UINT64_MAX);
    for (struct map_entry entry = { 0 }; map_next(&tracker->processes->by_pid, &entry);) {
        struct process *process = *(struct process **)entry.value;
        struct memory_status status;
        if (has_memory(process) && rss_is_kept(tracker, process) &&
            !rss_state_of(process)->is_closed && read_status(tracker, process, &status))
            rss_add_status(tracker, process, now_ns, status, RSS_FINAL);
    }
}

u64 collector_read_rss(struct collector *collector, bool is_last)
{
    struct rss_tracker *tracker = collector->rss;
    rss_settle(tracker, is_last ? UINT64_MAX : collector->now_ns);
    if (is_last) {
        if (!tracker->options.source_sees_ends)
            oom_watch_poll(tracker, true);
        rss_place_command_peak(tracker);
        if (!tracker->processes->run_id)
            take_last_readings(tracker);
        return UINT64_MAX;
    }
    u64 now_ns = clock_now_ns();
    if (now_ns >= tracker->next_round_ns) {
        u64 start_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        run_round(tracker, now_ns);
        u64 cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
        tracker->next_round_ns = now_ns + cost_ns * pace_of(tracker)->share;
    } else if (!tracker->processes->run_id && !tracker->options.source_sees_ends) {
        tracker->wanted_ns = 0; // This drain may have brought a new process.
    }
    return max_u64(tracker->wanted_ns, tracker->next_round_ns);
}

static void on_sample(void *context, struct process *process, u32 tid, u64 time_ns)
{
    rss_state_of(process)->is_active = true;
}

static void on_sweep(void *context, u64 ended_before_ns, bool finished)
{
    struct rss_tracker *tracker = context;
    if (finished && tracker->processes->run_id)
        take_last_readings(tracker);
    for (struct map_entry entry = { 0 }; map_next(&tracker->processes->by_pid, &entry);) {
        for (struct process *at = *(struct process **)entry.value; at; at = at->earlier) {
            if (at->end_ns && at->end_ns < ended_before_ns)
                rss_note_unseen_end(tracker, at);
            rss_write(tracker, at);
        }
    }
}

static void on_close(void *context)
{
    struct rss_tracker *tracker = context;
    oom_watch_close(&tracker->oom);
    vector_free(&tracker->unsettled);
    buffer_free(&tracker->text);
    free(tracker);
}

void collector_open_rss(struct collector *collector, struct rss_options options)
{
    struct sysinfo machine = { 0 };
    sysinfo(&machine);
    struct rss_tracker *tracker = collector->rss = alloc_new(struct rss_tracker);
    *tracker = (struct rss_tracker){
        .collector = collector,
        .processes = &collector->processes,
        .options = options,
        .large_bytes = max_u64(LARGE_BYTES, (u64)machine.totalram * machine.mem_unit / 100),
    };
    oom_watch_open(&tracker->oom);
    collector_add_observer(collector, (struct collector_observer){ .context = tracker,
                                                                   .on_sample = on_sample,
                                                                   .on_sweep = on_sweep,
                                                                   .close = on_close });
}

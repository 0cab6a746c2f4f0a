// The peak that a program reached after its last reading.
#include "collect/internal.h"
#include "collect/rss/internal.h"

// Faster than a process gets memory, even in huge pages: 32 GB a second.
enum { MOST_BYTES_PER_NS = 32 };

// The kernel counts pages on each CPU, and adds them up only now and then.
enum { COUNTING_ERROR_BYTES = 1 << 20 };

// The command's figure covers our own fork before its exec, which stays below this.
enum { OWN_FORK_BYTES = 4 << 20 };

static void close_with_peak(struct rss_tracker *tracker, struct process *process, u64 time_ns,
                            u64 peak_bytes)
{
    rss_add_peak(tracker, process, time_ns, peak_bytes, RSS_FINAL);
    rss_state_of(process)->is_closed = true;
}

// The pid's peak is this program's only if it is higher than that of the ones before.
static void apply_pid_peak(struct rss_tracker *tracker, struct process *process, u64 time_ns,
                           u64 pid_peak_bytes)
{
    const struct rss_state *state = rss_state_of(process);
    bool is_own = process_was_forked(process) ||
                  (state->knows_earlier_peak && pid_peak_bytes > state->earlier_peak_bytes);
    if (pid_peak_bytes && (is_own || pid_peak_bytes <= state->last.high_water_bytes))
        close_with_peak(tracker, process, time_ns, pid_peak_bytes);
}

void collector_rss_exec(struct collector *collector, u32 pid, u64 time_ns, u64 pid_peak_bytes)
{
    struct process *process = process_table_find(&collector->processes, pid, time_ns);
    if (!process)
        return;
    rss_settle(collector->rss, time_ns);
    struct rss_state *state = rss_state_of(process);
    state->earlier_peak_bytes = pid_peak_bytes;
    state->knows_earlier_peak = true;
    if (process->earlier && process->earlier->is_prelude)
        apply_pid_peak(collector->rss, process->earlier, process->start_ns, pid_peak_bytes);
}

void rss_mark_oom_killed(struct rss_tracker *tracker, struct process *process)
{
    rss_state_of(process)->was_oom_killed = true;
    rss_add_peak(tracker, process, process->end_ns ?: tracker->collector->now_ns, 0,
                 RSS_OOM_KILLED | (rss_state_of(process)->is_closed ? RSS_FINAL : 0));
}

void collector_rss_exit(struct collector *collector, const struct rss_exit *exit)
{
    struct rss_tracker *tracker = collector->rss;
    struct process *process = process_table_find(&collector->processes, exit->pid, exit->time_ns);
    if (!process || process->is_kernel)
        return;
    rss_settle(tracker, exit->time_ns);
    struct rss_state *state = rss_state_of(process);
    if (exit->status) {
        rss_add_status(tracker, process, exit->time_ns, *exit->status, RSS_FINAL);
        state->is_closed = tracker->has_seen_last_sizes = true;
    } else {
        apply_pid_peak(tracker, process, exit->time_ns, exit->pid_peak_bytes);
    }
    // The kernel also marks a process that was dying anyway, but does not count it.
    if (exit->is_oom_victim && !state->was_oom_killed && oom_watch_claim(&tracker->oom))
        rss_mark_oom_killed(tracker, process);
}

void collector_rss_command_end(struct collector *collector, struct command_end end)
{
    collector->rss->command = end;
}

void rss_note_unseen_end(struct rss_tracker *tracker, struct process *process)
{
    struct rss_state *state = rss_state_of(process);
    if (state->is_bounded || process_is_left_out(process))
        return;
    state->is_bounded = true;
    u64 end_ns = process->end_ns ?: tracker->collector->now_ns;
    u64 unseen_ns = end_ns - min_u64(end_ns, max_u64(state->seen_ns, process->start_ns));
    if (process->pid == tracker->command.pid && tracker->command.cpu_ns)
        unseen_ns = min_u64(unseen_ns, tracker->command.cpu_ns);
    u64 bound_bytes = state->last.high_water_bytes + COUNTING_ERROR_BYTES +
                      (state->is_closed ? 0 : unseen_ns * MOST_BYTES_PER_NS);

    struct peak_bounds *bounds = &tracker->bounds;
    if (bound_bytes > bounds->highest_bytes)
        *bounds = (struct peak_bounds){ process->pid, process->start_ns, bound_bytes,
                                        bounds->highest_bytes };
    else
        bounds->second_bytes = max_u64(bounds->second_bytes, bound_bytes);
}

// The one program that can have got that far since its last reading, or NULL.
static struct process *only_candidate(struct rss_tracker *tracker, u64 peak_bytes)
{
    if (!tracker->options.source_sees_processes || tracker->collector->losses.events)
        return NULL;
    for (struct map_entry entry = { 0 }; map_next(&tracker->processes->by_pid, &entry);) {
        for (struct process *at = *(struct process **)entry.value; at; at = at->earlier) {
            if (at->end_ns)
                rss_note_unseen_end(tracker, at);
        }
    }
    const struct peak_bounds *bounds = &tracker->bounds;
    struct process *process = process_table_find(tracker->processes, bounds->pid, bounds->start_ns);
    bool is_alone = bounds->highest_bytes >= peak_bytes && bounds->second_bytes < peak_bytes;
    return is_alone && process && process->start_ns == bounds->start_ns ? process : NULL;
}

void rss_place_command_peak(struct rss_tracker *tracker)
{
    const struct command_end *command = &tracker->command;
    struct process *last = process_table_find(tracker->processes, command->pid, UINT64_MAX);
    if (!command->pid || !last || last->is_ours || rss_state_of(last)->is_closed)
        return;
    u64 peak_bytes = command->family_peak_bytes;
    u64 end_ns = last->end_ns ?: tracker->collector->now_ns;
    struct rss_state *state = rss_state_of(last);
    bool ran_alone = !command->had_children && last->earlier && last->earlier->is_ours;
    if (ran_alone || peak_bytes <= state->last.high_water_bytes + COUNTING_ERROR_BYTES) {
        close_with_peak(tracker, last, end_ns, ran_alone ? peak_bytes : 0);
        return;
    }
    if (peak_bytes < OWN_FORK_BYTES)
        return;
    struct process *owner = only_candidate(tracker, peak_bytes);
    if (owner)
        close_with_peak(tracker, owner, owner->end_ns, peak_bytes);
    else if (peak_bytes > tracker->highest_seen_bytes + COUNTING_ERROR_BYTES)
        vector_push(&state->pending, (struct rss_reading){ max_u64(end_ns, state->last.time_ns),
                                                           .high_water_bytes = peak_bytes,
                                                           .flags = RSS_NO_SIZES | RSS_OF_FAMILY });
}

// A process's readings, from when they are taken until they are written.
#include "base/scope.h"
#include "collect/rss/internal.h"

// Between a vfork and its exec, the child has its parent's memory.
#define BRIEF_PRELUDE_NS (100 * NS_PER_MS)

static void destroy_state(void *slot)
{
    struct rss_state *state = slot;
    vector_free(&state->pending);
    oom_suspect_free(state->suspect);
}

// Each recording begins with what holds from the one before.
static void repeat_last(void *slot)
{
    struct rss_state *state = slot;
    state->pending.count = 0;
    if (state->last.time_ns && !state->is_closed && !(state->last.flags & RSS_NO_SIZES)) {
        state->last.flags = 0;
        vector_push(&state->pending, state->last);
    }
}

const struct slot_type rss_slot = { sizeof(struct rss_state), destroy_state, repeat_last };

static bool is_same(const struct rss_reading *a, const struct rss_reading *b)
{
    return a->anonymous_bytes == b->anonymous_bytes && a->file_bytes == b->file_bytes &&
           a->swap_bytes == b->swap_bytes && a->high_water_bytes == b->high_water_bytes;
}

static void add(struct rss_tracker *tracker, struct process *process, struct rss_reading reading)
{
    struct rss_state *state = rss_state_of(process);
    const struct rss_reading *last = &state->last;
    // The first mark of a process that was running already may be from any time.
    if (reading.high_water_bytes > last->high_water_bytes && (last->time_ns || process->start_ns))
        reading.flags |= RSS_NEW_PEAK;
    reading.time_ns = max_u64(reading.time_ns, last->time_ns);
    if (reading.flags || !is_same(&reading, last))
        vector_push(&state->pending, reading);
    state->last = reading;
    tracker->highest_seen_bytes = max_u64(tracker->highest_seen_bytes, reading.high_water_bytes);
}

void rss_add_status(struct rss_tracker *tracker, struct process *process, u64 time_ns,
                    struct memory_status status, u32 flags)
{
    add(tracker, process,
        (struct rss_reading){ time_ns, status.anonymous_bytes, status.file_bytes, status.swap_bytes,
                              status.high_water_bytes, .flags = flags });
}

void rss_add_peak(struct rss_tracker *tracker, struct process *process, u64 time_ns,
                  u64 high_water_bytes, u32 flags)
{
    high_water_bytes = max_u64(high_water_bytes, rss_state_of(process)->last.high_water_bytes);
    add(tracker, process,
        (struct rss_reading){ time_ns, .high_water_bytes = high_water_bytes,
                              .flags = flags | RSS_NO_SIZES });
}

void rss_settle(struct rss_tracker *tracker, u64 until_ns)
{
    size_t kept = 0;
    for (size_t i = 0; i < tracker->unsettled.count; i++) {
        struct unsettled_reading reading = tracker->unsettled.items[i];
        if (reading.time_ns > until_ns) {
            tracker->unsettled.items[kept++] = reading;
            continue;
        }
        struct process *process =
            process_table_find(tracker->processes, reading.pid, reading.time_ns);
        if (process && !rss_state_of(process)->is_closed)
            rss_add_status(tracker, process, reading.time_ns, reading.status, 0);
    }
    tracker->unsettled.count = kept;
}

bool rss_is_kept(const struct rss_tracker *tracker, struct process *process)
{
    const struct rss_state *state = rss_state_of(process);
    if (process_is_left_out(process) || (process->is_prelude && process_was_forked(process) &&
                                         process->end_ns < process->start_ns + BRIEF_PRELUDE_NS))
        return false;
    u64 held_bytes = process->end_ns ? state->last.high_water_bytes : rss_bytes(&state->last);
    if (process->id || state->was_oom_killed || held_bytes >= tracker->large_bytes)
        return true;
    return !process->is_prelude && !tracker->processes->run_id;
}

// The process may yet get a row. Until then one reading stands for all.
static void keep_last(struct rss_state *state)
{
    u32 flags = 0;
    for (size_t i = 0; i < state->pending.count; i++)
        flags |= state->pending.items[i].flags & RSS_NEW_PEAK;
    state->pending.items[0] = vector_last(&state->pending);
    state->pending.items[0].flags |= flags;
    state->pending.count = 1;
}

void rss_write(struct rss_tracker *tracker, struct process *process)
{
    struct rss_state *state = rss_state_of(process);
    if (!state->pending.count)
        return;
    if (!rss_is_kept(tracker, process)) {
        keep_last(state);
        return;
    }
    // Under the agent it may have no sample, and viewers know a process by its threads.
    struct thread *first = process->id ? NULL : map_find(&process->threads, &process->pid);
    if (first && tracker->processes->run_id)
        process_table_thread_id(tracker->processes, process, first);
    process_id id = process_table_process_id(tracker->processes, process);
    for (size_t i = 0; i < state->pending.count; i++) {
        struct rss_reading reading = state->pending.items[i];
        reading.process = id;
        reading.time_ns = process_table_time(tracker->processes, reading.time_ns);
        writer_rss(tracker->processes->writer, &reading);
    }
    state->pending.count = 0;
}

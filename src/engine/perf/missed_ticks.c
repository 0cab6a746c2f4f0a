#include "engine/perf/missed_ticks.h"

#include "base/scope.h"
#include "collect/collector_cpu_time.h"

enum { RUN_LIMIT = 3 };

// On top of the ticks themselves: a few turns of the scheduler.
#define PATIENCE_NS (20 * NS_PER_MS)

struct missed_run {
    u32 pid, count;
    u64 first_ns;
};

struct missed_ticks missed_ticks_new(struct collector *collector, u64 tick_ns)
{
    return (struct missed_ticks){ collector, tick_ns, map_of(u32, struct missed_run) };
}

void missed_ticks_free(struct missed_ticks *missed)
{
    map_free(&missed->by_tid);
}

static bool has_expired(const struct missed_ticks *missed, const struct missed_run *run,
                        u64 time_ns)
{
    return time_ns > run->first_ns + (RUN_LIMIT + 1) * missed->tick_ns + PATIENCE_NS;
}

static void give_up(struct missed_ticks *missed, u32 tid, struct missed_run *run)
{
    collector_lost(missed->collector, (struct losses){ .samples = run->count });
    collector_unattributed(missed->collector, run->pid, tid, run->first_ns,
                           run->count * missed->tick_ns, UNATTRIBUTED_LATE);
    run->count = 0;
}

void missed_ticks_add(struct missed_ticks *missed, const struct raw_sample *raw)
{
    struct missed_run *run = map_insert(&missed->by_tid, &raw->tid, NULL);
    if (run->count == RUN_LIMIT || (run->count && has_expired(missed, run, raw->time_ns)))
        give_up(missed, raw->tid, run);
    if (!run->count)
        *run = (struct missed_run){ .pid = raw->pid, .first_ns = raw->time_ns };
    run->count++;
}

void missed_ticks_make_up(struct missed_ticks *missed, struct taken_sample *sample)
{
    const struct raw_sample *raw = &sample->raw;
    struct missed_run *run = map_find(&missed->by_tid, &raw->tid);
    if (!run)
        return;
    const struct process *process = collector_process(missed->collector, raw->pid, raw->time_ns);
    if (has_expired(missed, run, raw->time_ns) || !process || process->start_ns > run->first_ns)
        give_up(missed, raw->tid, run);
    sample->extra_periods = run->count;
    map_remove(&missed->by_tid, &raw->tid);
}

void missed_ticks_expire(struct missed_ticks *missed, u64 time_ns)
{
    scoped(vector_release) u32_vector expired = { 0 };
    for (struct map_entry entry = { 0 }; map_next(&missed->by_tid, &entry);) {
        if (!has_expired(missed, entry.value, time_ns))
            continue;
        give_up(missed, *(const u32 *)entry.key, entry.value);
        vector_push(&expired, *(const u32 *)entry.key);
    }
    for (size_t i = 0; i < expired.count; i++)
        map_remove(&missed->by_tid, &expired.items[i]);
}

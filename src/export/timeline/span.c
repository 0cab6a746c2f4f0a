#include "export/timeline/span.h"

// A thread that moves between CPUs gets some samples early. Beyond this many periods of lead, spans
// are cut short, so that they stay near the time at which they were taken.
enum { MAX_LEAD_PERIODS = 15, LUMP_PERIODS = 4 };

struct span_clock span_clock_of_time(const struct profile *profile)
{
    const struct recording *recording = profile->recording;
    return (struct span_clock){
        .period_ns = recording_has_waits(recording) ? recording_period_ns(recording) : 0,
        .tick_ns = recording_period_ns(recording),
        .side_by_side = profile->selection.measure == MEASURE_TASK,
    };
}

struct span_clock span_clock_new(const struct profile *profile)
{
    return profile->type ? (struct span_clock){ .has_instants = true }
                         : span_clock_of_time(profile);
}

struct span span_place(struct span_clock *clock, u64 time_ns, u64 weight, bool is_tick)
{
    if (clock->has_instants) {
        clock->end_ns = max_u64(clock->end_ns, time_ns);
        return (struct span){ clock->end_ns / NS_PER_US, clock->end_ns / NS_PER_US, false };
    }

    // Among waits a tick weighs the time before it, and the CPU time just before a wait is in the
    // tick after that wait.
    u64 period_ns = clock->period_ns ? clock->period_ns : weight;
    u64 slack_ns = clock->period_ns ? 2 * period_ns : period_ns / 2;
    if (clock->period_ns && is_tick)
        time_ns -= min_u64(time_ns, weight);

    bool follows = clock->end_ns && time_ns <= clock->end_ns + slack_ns;
    u64 start_ns = follows ? clock->end_ns : time_ns;
    u64 end_ns = start_ns + weight;
    // Unattributed time comes in lumps, for the gaps between the samples before them.
    bool is_lump = is_tick && weight > LUMP_PERIODS * clock->tick_ns;
    clock->lump_ns = max_u64(follows ? clock->lump_ns : 0, is_lump ? weight : 0);
    if (!clock->side_by_side)
        end_ns =
            min_u64(end_ns, time_ns + weight + MAX_LEAD_PERIODS * period_ns + 2 * clock->lump_ns);
    clock->end_ns = max_u64(end_ns, start_ns + NS_PER_US);
    return (struct span){ start_ns / NS_PER_US, clock->end_ns / NS_PER_US, follows };
}

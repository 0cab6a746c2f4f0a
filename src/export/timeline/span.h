// Lays one thread's samples out on a time axis. A sample lasts as long as its weight, so that spans
// add up to the thread's time. Samples that are about a period apart touch, whatever their jitter,
// and a longer silence is left as a gap. A sample of a type other than time is an instant.
#pragma once

#include "analysis/profile.h"

// Whole microseconds, since viewers that add fractions in floating point get the nesting wrong.
struct span {
    u64 start_us;
    u64 end_us;   // After start_us, but for an instant.
    bool follows; // It starts where the one before it ended.
};

// Start each thread with one of its own from span_clock_new.
struct span_clock {
    u64 end_ns;
    u64 period_ns;        // 0 where every sample weighs one.
    u64 tick_ns, lump_ns; // A usual weight, and the largest of far more in this run of spans.
    bool has_instants;
    bool side_by_side; // Tasks overlap, so laid end to end they outlast the recording.
};

struct span_clock span_clock_new(const struct profile *profile);

// The same for the samples of time in the recording, whatever the profile's type.
struct span_clock span_clock_of_time(const struct profile *profile);

struct span span_place(struct span_clock *clock, u64 time_ns, u64 weight, bool is_tick);

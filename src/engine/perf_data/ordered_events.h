// Puts a perf.data's records in order of time. perf empties one CPU's ring after another, and marks
// the end of each round: no later record is older than those of the round before that one.
#pragma once

#include "engine/perf_data/perf_data.h"

struct timed_record {
    u64 time_ns;
    u64 number; // Keeps the file's order among equal times.
    struct perf_data_record record;
};

// Start with all zeros but `deliver` and `context`.
struct ordered_events {
    // The time never goes back.
    void (*deliver)(void *context, struct perf_data_record record, u64 time_ns);
    void *context;

    vector(struct timed_record) held;
    u64 held_bytes;
    u64 added;
    u64 newest_ns, newest_of_last_round_ns, delivered_ns;
};

// Copies the record. One with a time of 0 goes out at once.
void ordered_events_add(struct ordered_events *order, struct perf_data_record record, u64 time_ns);
void ordered_events_end_round(struct ordered_events *order);

// Delivers the rest, and frees all.
void ordered_events_finish(struct ordered_events *order);

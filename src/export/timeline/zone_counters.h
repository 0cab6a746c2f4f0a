// The values of each counter of each process, for the formats that list them counter by counter.
#pragma once

#include "analysis/zones/zone_walk.h"

struct counter_value {
    u64 time_ns;
    double value;
};

struct counter_series {
    process_id process;
    zone_group_id group;
    vector(struct counter_value) values; // In order of time; at least one.
    u64 slot;                            // Of the latest value.
    size_t slot_first;
};

// All zeros is an empty one.
struct zone_counters {
    vector(struct counter_series) list;
    struct map numbers;
    // Unless this is 0, time is cut into slots of that length, and only the least, the greatest and
    // the last value of each are kept.
    u64 slot_ns;
};

void zone_counters_add(struct zone_counters *counters, const struct profile *profile,
                       thread_id thread, zone_event_id event, struct counter_value value);
void zone_counters_free(struct zone_counters *counters);

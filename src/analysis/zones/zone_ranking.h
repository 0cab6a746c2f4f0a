// What a profile's zones, marks and counters add up to, with one row for each group of events.
// Times are those that the zones ran: on a CPU or off it, but not suspended.
#pragma once

#include "analysis/quantiles.h"
#include "analysis/zones/zone_walk.h"

struct zone_row {
    zone_event_id event; // The first that was seen.
    u64 count;
    u64 open; // Of those, the ones that never ended.
    u64 self_ns;
    u64 total_ns; // Recursion counts once.
    u64 suspended_ns;
    u64 median_ns, p99_ns;
    struct quantiles lengths; // Of those that ended. Only its count and its bounds are kept.
};

struct mark_row {
    zone_event_id event;
    u64 count;
};

struct counter_row {
    zone_event_id event;
    process_id process;
    u64 count;
    double min, max, last;
};

struct zone_ranking {
    vector(struct zone_row) zones; // By self time, then total time.
    // Both in order of appearance. A counter has a row for each process.
    vector(struct mark_row) marks;
    vector(struct counter_row) counters;
    u64 count, open, self_ns; // Of all zones.
};

void zone_ranking_build(struct zone_ranking *ranking, const struct profile *profile);
void zone_ranking_sort_by_total(struct zone_ranking *ranking);
void zone_ranking_free(struct zone_ranking *ranking);

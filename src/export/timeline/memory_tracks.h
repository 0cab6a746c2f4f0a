// Each process's RSS and heap over the selected time.
#pragma once

#include "analysis/rss.h"
#include "export/timeline/zone_counters.h"

#define OOM_KILL_TITLE "Ended by the OOM killer"

// The estimated size of the heap, which holds until the next point.
struct heap_point {
    u64 time_ns;
    u64 bytes;
    u64 peak_bytes; // The most since the point before.
};

struct memory_track {
    struct rss_track rss; // Either may have no points.
    vector(struct heap_point) heap;
    u64 peak_rss_bytes;
};

struct memory_tracks {
    const struct profile *profile;
    struct memory_track *by_process;
    // By process id: it is worth showing for its memory alone, also if it has no sample.
    bool *is_notable;
};

void memory_tracks_build(struct memory_tracks *memory, const struct profile *profile);
void memory_tracks_free(struct memory_tracks *memory);

enum memory_counter {
    COUNTER_RSS,
    COUNTER_ANONYMOUS,
    COUNTER_FILE,
    COUNTER_SWAP,
    COUNTER_HEAP,
    MEMORY_COUNTER_COUNT,
};

const char *memory_counter_name(enum memory_counter counter);

// For the formats that have plain counters. A spike is a value of its own, a microsecond before the
// point that tells of it. Replaces the values of `out`, and is false if they would all be 0.
bool memory_counter_read(const struct memory_tracks *memory, process_id process,
                         enum memory_counter counter, struct counter_series *out);

// What a recording says of each process's resident memory: its peak, and its course over time.
#pragma once

#include "analysis/profile.h"
#include "recording/rss.h"

// Of one process, within a selection's time. All zeros if nothing is known.
struct process_rss {
    u64 peak_bytes;
    bool peak_is_exact;     // Otherwise it was at least that.
    bool is_cut_short;      // The process ended some time after its last reading.
    process_id oom_victim;  // Its own id if the OOM killer has ended it.
    u64 earlier_peak_bytes; // Before the selection or the recording, if that was higher.
    u64 family_peak_bytes;  // Of it or of a descendant, if that is higher than any that is known.
    // Of the readings that have sizes. Their `process` is 0 if there is none.
    struct rss_reading highest, last;
};

typedef vector(struct process_rss) process_rss_vector;

// Makes `out` a row for each process id. Only the selection's time counts; NULL is all time.
void rss_summarize(const struct recording *recording, const struct selection *selection,
                   process_rss_vector *out);

// `info` lists a program that executed itself again once. This gives each run the peak of them all.
void rss_join_reruns(const struct recording *recording, process_rss_vector *all);

// It holds until the next one, or until the end of the process.
struct rss_point {
    u64 time_ns;
    u64 anonymous_bytes, file_bytes, swap_bytes;
    u64 peak_bytes; // The highest RSS that is known since the point before.
};

struct rss_track {
    process_id process;
    vector(struct rss_point) points; // At least one, in order of time.
    bool was_oom_killed;
};

typedef vector(struct rss_track) rss_tracks;

// Appends a track for each process that has a selected thread and a reading, in order of id.
// Readings that follow each other within a 4,096th of the selected time become one point.
void rss_tracks_read(const struct profile *profile, rss_tracks *out);

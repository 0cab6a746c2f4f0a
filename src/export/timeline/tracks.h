// The threads that an export shows: those with samples or zones, and the main threads of their
// processes. They are grouped by process, in order of appearance.
//
// Viewers know a thread or a process by its number alone, but the kernel reuses numbers, and exec
// keeps one. So the busiest holder of a number keeps it, and the others get stand-ins.
#pragma once

#include "analysis/profile.h"

struct track_id {
    u32 real;
    u32 unique; // `real`, or a stand-in above every number that Linux gives out.
    u32 repeat; // 0 where `unique` is `real`, else 1 for that number's first stand-in, and so on.
};

struct track {
    thread_id thread;
    process_id process;
    struct track_id pid, tid; // A main thread's unique id is its process's.
    bool is_main;
    bool starts_process; // It is the first track of its process.
    u64 samples;
    u64 weight;
};

struct tracks {
    const struct profile *profile;
    vector(struct track) list;
    u32_vector by_thread_id; // Index into `list`, for a thread that is in it.
};

void tracks_build(struct tracks *tracks, const struct profile *profile);
// Also with the main thread of each process that `is_shown`, by its id.
void tracks_build_with(struct tracks *tracks, const struct profile *profile, const bool *is_shown);
void tracks_free(struct tracks *tracks);

// The process's name, with its real pid where that has a stand-in. It replaces the contents of
// `scratch`.
const char *tracks_process_title(const struct tracks *tracks, const struct track *track,
                                 struct buffer *scratch);

// For a thread that has samples or zones.
static inline const struct track *tracks_find(const struct tracks *tracks, thread_id thread)
{
    return &tracks->list.items[tracks->by_thread_id.items[thread]];
}

// Unattributed time can be less than a sample.
static inline bool track_is_empty(const struct track *track)
{
    return !track->samples && !track->weight;
}

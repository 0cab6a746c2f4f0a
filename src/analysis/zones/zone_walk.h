// Visits the zones, marks and counters that a profile's selection lets through, in one pass and
// with one chunk in memory for each thread. --measure and --focus are about samples, and leave them
// all. --zone and --label choose the zones and marks that began there, and leave all counters.
//
// What is visited is a *piece*: the time that a zone ran without a break, cut to the selected time.
// A zone has several only if it was suspended.
#pragma once

#include "analysis/profile.h"

enum zone_lane {
    LANE_BLOCKS, // These nest.
    LANE_RANGES, // So do these, among themselves.
    LANE_SPANS,  // These do not: spans, and the ranges that stick out of another.
    ZONE_LANE_COUNT,
};

enum zone_ending {
    ENDING_ENDED,
    ENDING_SUSPENDED,
    ENDING_OPEN, // When its thread, or the recording, ended.
    ENDING_LOST, // Its end is among records that are missing. It lasted at least this long.
    ZONE_ENDING_COUNT,
};

// All of a zone up to the end of one piece, uncut.
struct zone_extent {
    thread_id thread; // The one that began it.
    u64 start_ns, end_ns;
    u64 first_step_ns; // The length of its first piece.
};

struct zone_piece {
    thread_id thread; // Of a span, the one that began it.
    zone_event_id event;
    u32 depth; // Among the visited pieces of its lane.
    u8 lane;   // enum zone_lane
    u64 start_ns;

    // The rest is set only for `leave`.
    u8 ending;       // enum zone_ending
    bool entered;    // `enter` was called for it.
    bool counts;     // It is the first visited piece of a zone that began in the recording.
    bool recursive;  // It lies in a piece of its own group.
    bool has_length; // The zone has ended, and all of it is in the recording.
    u64 end_ns;
    u64 self_ns;
    u64 length_ns;    // Of all the zone's pieces, uncut.
    u64 suspended_ns; // Just before this piece.
    struct zone_extent whole;
    const char *text; // Valid UTF-8, or "".
};

// Any function may be NULL. On one thread's lane that nests, calls come in order of time.
struct zone_visitor {
    void *context;
    // For a piece that holds others, before the first of them is left.
    void (*enter)(void *context, const struct zone_piece *piece);
    void (*leave)(void *context, const struct zone_piece *piece);
    // For a zone that was suspended and never resumed.
    void (*abandon)(void *context, zone_event_id event);
    void (*mark)(void *context, thread_id thread, zone_event_id event, u64 time_ns,
                 const char *text);
    // In order of time, and only for values that are finite.
    void (*counter)(void *context, thread_id thread, zone_event_id event, u64 time_ns,
                    double value);
};

// True if any thread that it went through has a label.
bool zone_walk(const struct profile *profile, const struct zone_visitor *visitor);

// "zones", "markers" or "spans".
const char *zone_lane_name(enum zone_lane lane);

// Like "open"; "" for ENDING_ENDED.
const char *zone_ending_name(enum zone_ending ending);

static inline struct zone_event zone_event_of(const struct profile *profile, zone_event_id event)
{
    return profile->recording->zones.events.items[event];
}

static inline const char *zone_name(const struct profile *profile, zone_event_id event)
{
    return tables_text(profile->tables, zone_event_of(profile, event).row.name);
}

static inline const char *zone_subsystem(const struct profile *profile, zone_event_id event)
{
    return tables_text(profile->tables, zone_event_of(profile, event).row.subsystem);
}

// The zones of an open recording. Events and ranges are held in memory. The threads' records stay
// in the files: zone_stream.h reads one thread's, zone_walk.h makes zones of them all, and
// analysis/zones/zone_lookup.h says what a thread was in at a given time.
#pragma once

#include "recording/chunk.h"
#include "recording/tables.h"

// Reports take the events with one subsystem and name as one *group*.
typedef u32 zone_group_id;

struct zone_event {
    struct zone_event_row row;
    zone_group_id group; // The id of the group's first event.
};

struct zone_chunk {
    struct chunk chunk;
    thread_id thread;
    u32 file;
    u32 damage; // How many of the file's chunks before it were damaged.
    u64 first_ns, last_ns;
    u64 order; // Among all that were loaded.
};

struct zone_scope {
    struct scope_row row;
    u32 depth;
};

// Where one thread's chunks and ranges are.
struct thread_zones {
    size_t first_chunk, end_chunk;
    size_t first_range, end_range;
};

// All zeros is an empty one.
struct zones {
    vector(struct zone_event) events; // Equal rows have equal ids. Row 0 is all zeros.
    vector(struct zone_chunk) chunks; // By thread, then by file, then as in the file.
    vector(struct zone_range) ranges; // By thread, then by start, then longest first.
    vector(struct thread_zones) threads;
    vector(struct zone_scope) scopes; // Of suspended tasks. Interned as events are.
    zone_event_id lost_event;         // Stands for those of a damaged chunk.
    u64 count;                        // Of blocks, spans and ranges.
    u64 end_ns;                       // Of the latest.

    struct map event_ids, group_ids, scope_ids;
};

zone_event_id zones_add_event(struct zones *zones, struct zone_event_row row);

// Returns the parent if that is as deep as a scope may be.
scope_id zones_add_scope(struct zones *zones, struct scope_row row);

// Sorts what has been loaded, and fills in `threads`.
void zones_index(struct zones *zones, size_t thread_count);
void zones_free(struct zones *zones);

// Whether there is any zone, mark, counter or label.
static inline bool zones_any(const struct zones *zones)
{
    return zones->chunks.count || zones->ranges.count || zones->scopes.count;
}

// Whether there is more than the labels of samples.
static inline bool zones_any_named(const struct zones *zones)
{
    return zones->chunks.count || zones->ranges.count ||
           (zones->scopes.count && zones->events.count > 1);
}

bool zones_on_thread(const struct zones *zones, thread_id thread);

// The single zones that took longest, from their beginning to their end.
#pragma once

#include "analysis/zones/zone_walk.h"

struct instance_label {
    const char *name;
    const char *value; // NULL if it had several inside the zone.
    bool is_from_start;
};

struct zone_instance {
    zone_event_id event;
    thread_id thread; // The one that began it.
    u8 lane, ending;  // As a piece's.
    u64 start_ns, duration_ns;
    u64 suspended_ns;  // The part of the duration for which its task was switched out.
    u64 first_step_ns; // How long it ran before that first happened.
    char *text;
    // By name: those that it began with, and those that were set inside it to one value.
    vector(struct instance_label) labels;
};

struct slowest {
    vector(struct zone_instance) instances; // Longest first.
    u64 count;                              // Of all that they were chosen from.
    struct interner texts;
};

// `groups` is by group id, and says which take part; NULL for all. With --zone, those inside the
// chosen zone do not.
void slowest_build(struct slowest *slowest, const struct profile *profile, size_t limit,
                   const bool *groups);
void slowest_free(struct slowest *slowest);

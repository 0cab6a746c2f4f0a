// The zones and marks of a Firefox profile, which are markers there, and its counters. The format
// lists them thread by thread and column by column, so they are gathered in memory.
#pragma once

#include "export/encode/json.h"
#include "export/timeline/tracks.h"
#include "export/timeline/zone_counters.h"

struct firefox_zone {
    u64 start_ns, end_ns;
    const char *text;
    zone_event_id event;
    u8 ending; // enum zone_ending
    bool is_mark;
};

typedef vector(struct firefox_zone) firefox_zone_list;

struct firefox_zones {
    const struct profile *profile;
    firefox_zone_list *by_thread;
    u32 *names; // By event: its place in the profile's table of strings.
    struct interner *strings;
    struct interner texts;
    struct zone_counters counters;
    bool any;
};

// Adds the names to `strings`.
void firefox_zones_build(struct firefox_zones *zones, const struct profile *profile,
                         struct interner *strings);
void firefox_zones_free(struct firefox_zones *zones);

// Writes a marker's members "text", "subsystem", "state" and "color".
void firefox_put_zone_fields(struct json *json, const struct firefox_zones *zones,
                             const struct firefox_zone *zone);

// One of the names that the viewer knows.
const char *firefox_zone_colour(struct zone_event event);

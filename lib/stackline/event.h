// Events and subsystems. Neither is ever freed, and all their strings are the library's own, so
// they outlive the code that made them.
#pragma once

#include <stackline.h>

enum zone_backend_index { ZONE_COUNTS, ZONE_TRACY, ZONE_ITT, ZONE_BACKENDS };

struct zone_subsystem {
    const char *name;
    uint32_t hash;
    bool is_on;
    struct stackline_event *events;
    struct zone_subsystem *next;
    void *backend_data[ZONE_BACKENDS]; // As an event's.
};

struct stackline_event {
    const uint32_t *gate; // First, for stackline_event_is_on.
    uint32_t id;
    uint32_t session; // In which the recorder was last given its names.

    struct zone_subsystem *subsystem;
    const char *name, *function, *file; // Never NULL.
    uint32_t line, color;
    uint32_t hash, name_hash;
    struct stackline_event *namesake; // The first with this subsystem and name; maybe itself.
    struct stackline_event *next_in_subsystem;

    // NULL at first, and each back end's own. Threads race for it, so use atomic operations.
    void *backend_data[ZONE_BACKENDS];
};

// Ids count from 1. This takes no lock.
struct stackline_event *zone_event_by_id(uint32_t id);

// Makes every event follow a change in which back ends are on. It needs the lock.
void zone_events_regate(void);

// Applies a list like "+io,-gc". It needs the lock.
void zone_subsystems_configure(const char *list);

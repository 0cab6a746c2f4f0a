// The markers of a Firefox profile: each thread's waits and zones, and the holds of each GIL.
#pragma once

#include "export/firefox/zones.h"
#include "export/timeline/states.h"

struct firefox_markers {
    u32 category; // Of them all.
    struct states states;
    struct firefox_zones zones;
    struct interner strings; // The start of the profile's table of strings.
};

void firefox_markers_build(struct firefox_markers *markers, const struct profile *profile,
                           u32 category);
void firefox_markers_free(struct firefox_markers *markers);

// Writes the member "markerSchema".
void firefox_put_marker_schema(struct json *json, const struct firefox_markers *markers);

// Both write the member "markers".
void firefox_put_thread_markers(struct json *json, struct firefox_markers *markers,
                                thread_id thread);
void firefox_put_holds(struct json *json, struct firefox_markers *markers, process_id process);

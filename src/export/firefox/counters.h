// The counter tracks of a Firefox profile: each process's memory, and the program's own counters.
#pragma once

#include "export/firefox/zones.h"
#include "export/timeline/memory_tracks.h"

// Writes the member "counters".
void firefox_put_counters(struct json *json, const struct firefox_zones *zones,
                          const struct memory_tracks *memory, const struct tracks *tracks);

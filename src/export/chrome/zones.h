// The zones, marks and counters of a Chrome trace.
#pragma once

#include "export/encode/json.h"
#include "export/timeline/tracks.h"

// Adds a "process_name" or a "thread_name" to the array of events.
void chrometrace_write_name(struct json *json, const char *event, u32 pid, u32 tid,
                            const char *name);

// Zones and samples do not nest in each other, so zones get threads of their own, which are
// numbered from `first_tid` on.
void chrometrace_write_zones(struct json *json, const struct tracks *tracks, u32 first_tid);

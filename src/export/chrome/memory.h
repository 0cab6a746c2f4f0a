// Each process's RSS and heap as counter events, and the OOM killer's kills as instant events.
#pragma once

#include "export/encode/json.h"
#include "export/timeline/memory_tracks.h"
#include "export/timeline/tracks.h"

void chrometrace_write_memory(struct json *json, const struct tracks *tracks,
                              const struct memory_tracks *memory);

// info --json, and the figures that the text shares with it.
#pragma once

#include "analysis/flat_profile.h"
#include "analysis/heap_remarks.h"
#include "cli/report/rss.h"

// The result has no blocks, and so nothing to free.
struct held_heap info_heap_losses(const struct profile *profile);

// 0 for a file without times.
u32 info_rate_hz(const struct recording_file *file);

void info_write_json(const struct profile *profile, const struct ranking *processes,
                     const process_rss_vector *rss, struct output *out);

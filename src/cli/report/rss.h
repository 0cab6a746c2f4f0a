// What the summary and `info` say of the processes' resident memory.
#pragma once

#include "analysis/rss.h"
#include "export/encode/json.h"

// Appends a line for the highest peaks, and one for each victim of the OOM killer. Nothing for a
// recording without readings.
void report_add_rss(const struct profile *profile, struct buffer *out);

// Only the lines on victims. `all` is from rss_summarize.
void report_add_oom_kills(const struct profile *profile, const process_rss_vector *all,
                          struct buffer *out);

// For a table: like "1.50 MiB", with ">=" if the process may have grown after its last reading.
struct phrase report_rss_peak(const struct process_rss *rss);

// The keys of a process in `info --json`.
void report_put_rss(struct json *json, const struct process_rss *rss);

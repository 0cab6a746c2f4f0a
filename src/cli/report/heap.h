// What the summary and the reports say about the heap.
#pragma once

#include "analysis/profile.h"
#include "export/encode/json.h"

// Appends who held the heap at its peak and in the end, who allocated most, and how much of the RSS
// that explains. Nothing if the recording has no allocations. `like` may be of any measure.
void summary_add_heap(const struct profile *like, size_t line_width, struct buffer *out);

// Appends a line that says why a memory measure has no samples.
void report_add_empty_heap(const struct profile *profile, struct buffer *out);

// Adds the keys that only a memory measure has.
void report_put_heap(struct json *json, const struct profile *profile);

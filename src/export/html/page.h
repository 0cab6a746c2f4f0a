// The parts of the html export. Each adds keys to the one JSON object in the page, whose shape
// viewer/profile.js states.
#pragma once

#include "analysis/profile.h"
#include "export/encode/json.h"

// Names come from the target: control characters are spelled out, as on a terminal.
void html_put_name(struct json *json, const char *key, const char *name);

// Writes the stacks, frames, functions and files that the profile uses, numbered anew. Returns the
// new number of each stack by its id, which the caller frees.
u32 *html_write_tables(struct json *json, const struct profile *profile);

// Writes the source files of the stacks that have a weight, with as much of their text as the
// selection asks for. Returns the number of each by the id of its path, which the caller frees.
u32 *html_write_files(struct json *json, const struct profile *profile, const u64 *stack_weights);

// Writes the samples, and the threads and processes that have samples or zones.
void html_write_samples(struct json *json, const struct profile *profile, const u32 *stack_numbers);

// Writes who held the GIL of each process that has samples.
void html_write_gils(struct json *json, const struct profile *profile);

void html_write_zones(struct json *json, const struct profile *profile);

// Such a page has a state for each sample, and switches between the measures by itself.
static inline bool html_has_states(const struct profile *profile)
{
    return recording_has_waits(profile->recording) && !profile->selection.tasks_only;
}

// The parts of the html export. Each adds keys to the one JSON object in the page, whose shape
// viewer/profile.js states.
#pragma once

#include "analysis/profile.h"
#include "export/encode/json.h"
#include "export/timeline/memory_tracks.h"

enum { PAGE_MAX_SERIES = 16 };

// A page has a series of samples for time, and one for each other sample type. They share its
// tables and its threads.
struct page {
    const struct profile *series[PAGE_MAX_SERIES]; // With one selection, but for the measure.
    size_t series_count;
    // The one that was opened last, and so knows the root frames of them all.
    const struct profile *profile;
};

// Names come from the target: control characters are spelled out, as on a terminal.
void html_put_name(struct json *json, const char *key, const char *name);

// Writes the stacks, frames, functions and files that the page uses, numbered anew. Returns the
// new number of each stack by its id, which the caller frees.
u32 *html_write_tables(struct json *json, const struct page *page);

// Writes the source files of the stacks that have a weight, with as much of their text as the
// selection asks for. Returns the number of each by the id of its path, which the caller frees.
u32 *html_write_files(struct json *json, const struct page *page, const u64 *stack_weights);

// Writes the series, and the threads and processes that have samples or zones or much memory.
void html_write_samples(struct json *json, const struct page *page, const u32 *stack_numbers);

// `is_shown` is by process id.
void html_write_memory(struct json *json, const struct memory_tracks *memory, const bool *is_shown);

// Writes who held the GIL of each process that has samples.
void html_write_gils(struct json *json, const struct profile *profile);

void html_write_zones(struct json *json, const struct profile *profile);

// Such a series has a state for each sample, so the page can count any measure of threads' time.
static inline bool html_has_states(const struct profile *profile)
{
    return !profile->type && recording_has_waits(profile->recording) &&
           !profile->selection.tasks_only;
}

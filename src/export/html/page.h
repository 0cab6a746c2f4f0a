// The parts of the html export. Each adds keys to the one JSON object in the page, whose shape
// viewer/profile.js states.
#pragma once

#include "analysis/code/disassembly.h"
#include "analysis/code/kept_code.h"
#include "analysis/profile.h"
#include "export/encode/json.h"
#include "export/timeline/memory_tracks.h"

enum { PAGE_MAX_TYPES = 15, PAGE_MAX_SERIES = PAGE_MAX_TYPES + 2 };

// The zones and labels that samples were taken in. All zeros is an empty one.
struct page_contexts {
    struct interner sets;   // Each has groups of zones, a 0, and labels.
    struct interner labels; // Each is "KEY=VALUE".
    size_t label_bytes;
    bool lacks_labels;
    u32_vector items;
    struct buffer text;
};

// The code that samples were taken in. All zeros has none.
struct page_code {
    struct kept_code kept;
    vector(struct disassembly) blocks; // In order of first use.
    u32_vector firsts;                 // For each, how many instructions come before it.
    u32_vector numbers;                // By index in `kept`: 1 more than that in `blocks`, or 0.
    u32 instructions;
};

// A page has a series of samples for the time of threads, one for that of tasks, and one for each
// other sample type. They share its tables and its threads.
struct page {
    const struct profile *series[PAGE_MAX_SERIES]; // With one selection, but for the measure.
    size_t series_count;
    // The one that was opened last, and so knows the root frames of them all.
    const struct profile *profile;
    // Wall time with the frames that were asked for, as reports have it. NULL without waits.
    const struct profile *waits;
    bool has_all_frames;
    struct page_contexts *contexts;
    struct page_code *code;
};

// Names come from the target: control characters are spelled out, as on a terminal.
void html_name(struct json *json, const char *name);
void html_put_name(struct json *json, const char *key, const char *name);

// Writes the stacks, frames, functions and files that the page uses, numbered anew. Returns the
// new number of each stack by its id, which the caller frees.
u32 *html_write_tables(struct json *json, const struct page *page);

// Writes the source files of the stacks that have a weight, with as much of their text as the
// selection asks for. Returns the number of each by the id of its path, which the caller frees.
u32 *html_write_files(struct json *json, const struct page *page, const u64 *stack_weights);

// Writes the series, and the threads and processes that have samples or zones or much memory.
void html_write_samples(struct json *json, const struct page *page, const u32 *stack_numbers);

// Writes those threads and their processes, and sets `is_shown` by process id.
void html_write_threads(struct json *json, const struct profile *profile, const u32_vector *threads,
                        bool *is_shown);

// `is_shown` is by process id.
void html_write_memory(struct json *json, const struct memory_tracks *memory, const bool *is_shown);

// Writes who held the GIL of each process that has samples.
void html_write_gils(struct json *json, const struct profile *profile);

// Writes what `report` has under --by wait, lock and gil.
void html_write_waits(struct json *json, const struct page *page);

void html_write_zones(struct json *json, const struct profile *profile);

// The number of the context of a labelled reader's latest sample; 0 for none.
u32 html_number_context(struct page_contexts *contexts, struct profile_reader *in);
void html_write_contexts(struct json *json, const struct page_contexts *contexts);
void html_contexts_free(struct page_contexts *contexts);

// The number of a sample's instruction, from 1; 0 if the page has none for it.
u32 html_number_instruction(struct page_code *code, const struct profile_reader *in,
                            const struct sample *sample);
void html_write_code(struct json *json, const struct page_code *code);
void html_code_free(struct page_code *code);

// Such a series has a state for each sample, so the page can count any measure of threads' time.
static inline bool html_has_states(const struct profile *profile)
{
    return !profile->type && recording_has_waits(profile->recording) &&
           !profile->selection.tasks_only;
}

// A profile is a recording seen through a selection: the samples that pass its filters, with
// stacks that have their root frame and only the frames asked for. Reports and exports read
// profiles, so the selection options mean the same in all of them.
//
// The selected stacks are interned in the recording's own tables. Another profile may add to those,
// but changes no id.
#pragma once

#include "analysis/heap/held.h"
#include "analysis/identity/identity.h"
#include "analysis/own/origins.h"
#include "analysis/selection.h"
#include "analysis/waits/task_stacks.h"
#include "analysis/zones/zone_lookup.h"
#include "recording/unattributed.h"

// What the selected samples of one thread with one stack add up to.
struct stack_total {
    thread_id thread;
    stack_id stack;
    u64 samples; // Unattributed time counts as the samples that are missing.
    u64 weight;
    double variance; // Of a memory measure's weight.
};

// How far the selected samples can be trusted.
struct profile_counts {
    u64 samples; // That were taken.
    u64 weight;
    u64 by_activity_ns[ACTIVITY_COUNT];    // Zeros for MEASURE_TYPED.
    struct unattributed_time unattributed; // It is part of the two above.
    u64 suspended_weight;                  // Of tasks that were on no thread.
    // Of the samples whose weight is an estimate, as a wait's is not: the weights, and their
    // squares.
    u64 sampled_weight;
    double sampled_squares;
    double variance; // Of a memory measure's weight.
    u32 threads;     // Those with a sample.
    u64 by_end[STACK_END_COUNT];
    u64 by_status[STACK_ERROR + 1];
    u64 lost_symbols; // Frames, summed over samples.
    u64 undecodable_chunks;
};

struct profile {
    struct recording *recording;
    const struct tables *tables;
    struct selection selection;
    sample_type_id type;               // SAMPLE_TYPE_TIME unless the measure is MEASURE_TYPED.
    enum unit unit;                    // Of all its weights.
    vector(struct stack_total) totals; // In order of first appearance.
    struct profile_counts counts;
    u64 first_ns, last_ns; // Of the selected samples; 0 if there are none.
    struct held_heap heap; // All zeros but for a memory measure.

    struct identities identities; // Of all the recording's functions, selected or not.
    struct origins *origins;      // The same. See profile_origins().
    bool *thread_selected;        // By thread id.
    bool *thread_has_namesake;    // Likewise.
    struct zone_filter zone_filter;
    thread_id *counted_as; // By thread id: whose totals it adds to; 0 if it has no sample.
    struct task_stacks task_stacks;
    struct map shown; // Thread and recorded stack -> what it became.
};

// Reads all samples once. The recording and the selection's strings must outlive the profile.
// Close it after a failure too.
must_use struct error *profile_open(struct profile *profile, struct recording *recording,
                                    const struct selection *selection);
// The same selection with another measure. This may add to the tables, but changes no id.
must_use struct error *profile_open_as(struct profile *profile, const struct profile *like,
                                       enum measure measure);
// The same for one of the recording's sample types, other than time.
must_use struct error *profile_open_type(struct profile *profile, const struct profile *like,
                                         sample_type_id type);
void profile_close(struct profile *profile);

// HEAP_NONE unless its samples are allocations. Those of `peak` and `live` are the blocks that were
// held at that moment, each at the time of its allocation.
static inline enum heap_measure profile_heap_measure(const struct profile *profile)
{
    return profile->recording->sample_types.items[profile->type].heap;
}

// The heap whose peak or end a selection means. Its other filters choose among that heap's blocks.
struct heap_scope selection_heap_scope(const struct selection *selection);

// Reads the selected samples, each with its selected stack. That is empty only under --root none.
// A sample whose innermost frame is hidden loses its address.
//
//     scoped(profile_reader_free) struct profile_reader in = profile_read(profile);
//     for (struct sample sample; profile_reader_next(&in, &sample);) ...
struct profile_reader {
    const struct profile *profile;
    struct sample_reader samples;
    size_t next_held;
    bool probes;
    struct zone_lookup probe;
    struct unattributed_time unattributed;
    stack_id recorded; // The latest sample's stack, as it was before the selection.
    u64 count;         // What the latest sample adds to a stack_total's `samples`.
};

struct profile_reader profile_read(const struct profile *profile);
bool profile_reader_next(struct profile_reader *in, struct sample *out);
void profile_reader_free(struct profile_reader *in);

// A reader that can also give the latest sample's zone and labels, as zone_lookup_labels does.
struct profile_reader profile_read_labelled(const struct profile *profile);
struct label_list profile_reader_labels(struct profile_reader *in);

struct unix_span {
    u64 start_ns, end_ns;
};

// The selected part of the recording's time, by the wall clock.
struct unix_span profile_unix_span(const struct profile *profile);

// As --measure spells it, and as a heading does: "off-cpu" and "off-CPU time". For a sample type
// both are its name, which comes from a file and needs the escapes of the output.
const char *profile_measure_name(const struct profile *profile);
const char *profile_measure_title(const struct profile *profile);

// The weight between two samples: a tick, or the type's period, which is 0 where it is not fixed.
u64 profile_period(const struct profile *profile);

// A weight in the profile's unit, for people.
static inline struct phrase profile_format(const struct profile *profile, u64 weight)
{
    return unit_format(profile->unit, weight);
}

// Appends a printable phrase like "1.250 s of CPU time in 1250 samples", "800 page-faults in 80
// samples" or "1.50 MiB ± 886.81 KiB allocated, from 3 samples".
void profile_add_headline(const struct profile *profile, struct buffer *out);

// Sets `identities`. profile_open does; call it again if the recording has got more functions.
void profile_identify(struct profile *profile);

// Rows that are one function have the same `function` in this.
struct function_identity profile_identity(const struct profile *profile, function_id function);

// They are found when they are first asked for.
const struct origins *profile_origins(const struct profile *profile);

static inline enum origin profile_origin(const struct profile *profile, function_id function)
{
    return origins_get(profile_origins(profile), function).origin;
}

static inline enum origin profile_frame_origin(const struct profile *profile, frame_id frame)
{
    return profile_origin(profile, profile->tables->frames.items[frame].function);
}

// Whether --frames own keeps its frames.
bool profile_shows_as_own(const struct profile *profile, function_id function);

// The row that selected stacks have in place of this one.
function_id profile_function_alias(const struct profile *profile, function_id function);

// Appends a frame's spelling: "Class.method (package/file.py:42)", "name" or "name_[k]", and more
// where another function would be spelled alike. Like all of a target's names it still needs the
// escapes of the output that it goes to.
void profile_frame_label(const struct profile *profile, frame_id frame, struct buffer *out);

// The same with the line of a native frame too, for any place or for a frame of the tables; and
// without the line of any.
void profile_place_label(const struct profile *profile, struct frame_row place, struct buffer *out);
void profile_line_label(const struct profile *profile, frame_id frame, struct buffer *out);
void profile_function_label(const struct profile *profile, function_id function,
                            struct buffer *out);

// Each program's `main` is spelled "main", since its root says whose it is. This appends a NUL and
// what tells them apart.
void profile_add_function_key(const struct profile *profile, function_id function,
                              struct buffer *out);

// A function's name, and what tells it from others: where it stands alone, and where its source
// file is shown beside it. Neither has "_[k]".
const char *profile_function_title(const struct profile *profile, function_id function);
const char *profile_function_heading(const struct profile *profile, function_id function);

// The row of a function's module in a ranking, and whether that is a process's executable.
const char *profile_module_label(const struct profile *profile, function_id function);
bool profile_is_program_code(const struct profile *profile, function_id function);

// The path of what holds a function's code: its ELF file, or a managed one's source as labels spell
// it. "" where there is none.
const char *profile_function_module(const struct profile *profile, function_id function);

// Whether it is selected, and has any zone, mark, counter or label at any time.
static inline bool profile_thread_has_zones(const struct profile *profile, thread_id thread)
{
    return profile->thread_selected[thread] && zones_on_thread(&profile->recording->zones, thread);
}

// The base name of the process's program, "kernel", or "unknown".
const char *profile_process_name(const struct profile *profile, process_id process);

// The thread's name, or its process's where it has none.
const char *profile_thread_name(const struct profile *profile, thread_id thread);

// Appends the same, like "worker (tid 8)" if another thread has that name too.
void profile_thread_label(const struct profile *profile, thread_id thread, struct buffer *out);

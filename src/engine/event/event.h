// Something other than a clock's tick at which stacks are taken. An engine gets a list of them, and
// hands the collector typed samples. docs/events.md says what each engine makes of them.
#pragma once

#include <linux/perf_event.h>

#include "base/vector.h"
#include "collect/source.h"
#include "recording/writer.h"

enum event_kind {
    EVENT_SOFTWARE,   // The kernel tells of each one, as of a page fault.
    EVENT_COUNTER,    // It interrupts after a period: the PMU's, and the clocks.
    EVENT_TRACEPOINT, // `config` is its id.
    EVENT_CALL,       // A uprobe. `config` is the id of its tracepoint.
    EVENT_BREAKPOINT, // A call, where uprobes are barred. Only the perf engine has these.
    EVENT_GROWTH,     // Of the RSS. `config` is the id of kmem:rss_stat, or 0 if that is barred.
};

struct call_sites;

struct event_spec {
    // With a period of 0 the engine chooses, and each sample has its own weight. It owns the name.
    struct sample_type type;
    u64 least_period; // Of those that the engine chooses.
    enum event_kind kind;
    u32 perf_type;
    u64 config;
    bool has_kernel_frames;   // They say something that the event's name does not.
    bool is_optional;         // An engine that has no events may do without.
    struct call_sites *sites; // Of breakpoints.
    char *probe;              // The name of a call's tracepoint, which goes with the event.
};

typedef vector(struct event_spec) event_specs;

enum { EVENT_SPEC_LIMIT = 16, EVENT_RATE_HZ = 997 };

struct event_request {
    const struct target *target; // Where functions are looked for.
    u64 period;                  // 0 for the default.
    const char *const *symbol_folders;
    size_t symbol_folder_count;
};

// `name` is as -e takes it. Fails, and names the event, if this machine or our rights lack it.
must_use struct error *event_specs_add(event_specs *events, const char *name,
                                       const struct event_request *request);

// Adds the growth of the RSS for --memory, with at most one sample for each `interval_bytes`, or 0
// for the default. A command can do without, since its allocations are sampled.
must_use struct error *event_specs_add_growth(event_specs *events, const struct target *target,
                                              u64 interval_bytes);

// Only after the source that used them has been closed.
void event_specs_free(event_specs *events);

// Of an event that only counts.
struct perf_event_attr event_attributes(const struct event_spec *event);

// Has it interrupt at its period, or else some EVENT_RATE_HZ times a second.
void event_set_period(const struct event_spec *event, struct perf_event_attr *attributes);

#define EVENT_TOO_FAST "samples came faster than they could be taken"

// Notes that so much of the event, in its unit, is in no sample. `cause` follows "since".
void event_note_missing(const struct event_spec *event, struct collector *collector, u64 weight,
                        const char *cause);

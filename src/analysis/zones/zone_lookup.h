// Says which zones a thread was in at a time, and which labels it had. For each thread the times
// must not go back, as those of its samples do not: all probes together read its records once.
#pragma once

#include "recording/zone_stream.h"

// The name under which a sample's innermost zone is given as a label.
#define ZONE_LABEL_NAME "zone"

enum { ZONE_FILTER_MAX_LABELS = 8 };

// What --zone and --label ask for. All zeros asks for nothing.
struct zone_filter {
    bool *events; // By id: whether it is the chosen zone. NULL if none was chosen.
    const char *labels[ZONE_FILTER_MAX_LABELS]; // Each "KEY=VALUE".
};

// `zone` is NULL, a name, or "SUBSYSTEM/NAME". An error if the recording has no such event. The
// labels must outlive the filter.
must_use struct error *zone_filter_init(struct zone_filter *filter,
                                        const struct recording *recording, const char *zone,
                                        const char *const labels[ZONE_FILTER_MAX_LABELS]);
void zone_filter_free(struct zone_filter *filter);

static inline bool zone_filter_is_set(const struct zone_filter *filter)
{
    return filter->events || filter->labels[0];
}

// Both are valid UTF-8, and neither is empty.
struct label {
    const char *name, *value;
};

struct label_list {
    const struct label *items;
    size_t count;
};

struct zone_verdict {
    bool in_block, in_range; // Of the chosen zone.
    bool has_labels;         // All the chosen ones.
};

// Set the first two members, and leave the rest zero.
struct zone_lookup {
    const struct recording *recording;
    const struct zone_filter *filter;

    vector(struct probed_thread *) threads;
    struct probed_thread *latest;
    struct probed_thread *labelled; // The same, unless the latest sample has labels of its own.
    u64 period_ns;                  // The recording's, or 0 until it is needed.
    struct chunk_codec codec;
    vector(struct label) labels;
    u32_vector scopes;
};

struct zone_verdict zone_lookup_at(struct zone_lookup *probe, thread_id thread, u64 time_ns);

// Probes the time of a sample, or the scope of its suspended tasks, and says whether the filter
// lets it through.
bool zone_lookup_sample(struct zone_lookup *probe, const struct sample *sample);

// Of the latest probe: its innermost zone, then its labels by name. A label of the program's that
// is named like ZONE_LABEL_NAME gets "label." in front. They last until the next call.
struct label_list zone_lookup_labels(struct zone_lookup *probe);

// The same without the zone, and with the names as the program gave them.
struct label_list zone_lookup_own_labels(struct zone_lookup *probe);

// The time at which the thread's labels next change, or `until_ns` if that is earlier. The next
// probe of the thread must not be before it.
u64 zone_lookup_next_labels(struct zone_lookup *probe, thread_id thread, u64 until_ns);

// The innermost zone of the latest probe, or 0.
zone_event_id zone_lookup_innermost(const struct zone_lookup *probe);

// Replaces the contents of `out` with the groups of all zones of the latest probe, in order of id.
void zone_lookup_groups(const struct zone_lookup *probe, u32_vector *out);

void zone_lookup_free(struct zone_lookup *probe);

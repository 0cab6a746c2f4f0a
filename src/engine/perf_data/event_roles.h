// What each event of a perf.data becomes: CPU time, a sample type of its own, or nothing.
#pragma once

#include "base/interner.h"
#include "engine/perf_data/perf_data.h"
#include "recording/writer.h"

enum event_role { EVENT_LEFT_OUT, EVENT_TIME, EVENT_TYPED };

struct event_use {
    u64 samples;
    enum event_role role;
    struct sample_type type; // For EVENT_TYPED.
};

// All zeros is a new one.
struct event_roles {
    vector(struct event_use) events; // As the file's.
    bool has_time;
    u32 time_event; // The first with EVENT_TIME.
    struct interner names;
};

// Each event's `samples` must be set. `wanted` is the name of the only event to take, or NULL.
must_use struct error *event_roles_assign(struct event_roles *roles, const struct perf_data *data,
                                          const char *wanted);
void event_roles_free(struct event_roles *roles);

// Whether its period is in nanoseconds.
bool event_is_clock(const struct perf_event_attr *attr);

// As the file has it, with its terms and modifiers.
const char *event_full_name(const struct perf_data *data, size_t index);

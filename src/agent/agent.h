// The agent takes the intervals of a recorder that never stops: it keeps them in a folder, sends
// them to servers, shares the disk between the two, and serves its own health and metrics.
#pragma once

#include "agent/delivery/delivery.h"
#include "record/rotation.h"

struct agent;

struct agent_settings {
    u64 interval_ns;
    u32 rate_hz;
    const char *dir; // NULL for no history.
    u64 max_disk_bytes;
    const char *urls[BACKEND_COUNT];
    const char *const *labels; // Each "KEY=VALUE".
    size_t label_count;
    const char *fallback_service; // As in struct delivery_settings.
    u64 flush_timeout_ns;
    bool has_metrics;
    u32 metrics_port; // 0 for any free one.
    bool quiet;       // It logs only warnings.
};

// Whether the settings, or the environment, say where the profiles go.
bool agent_has_destination(const struct agent_settings *settings);

// Starts its threads. The settings must outlive it. The caller owns *out, even after a failure.
must_use struct error *agent_open(const struct agent_settings *settings, struct agent **out);
// Accepts NULL. Close the recorder first.
void agent_close(struct agent *agent);

// For the recorder's options.
struct rotation_options agent_rotation(struct agent *agent);

// Notes that recording has begun, and logs where the profiles go.
void agent_announce(struct agent *agent, const char *engine);

// Once the recorder has finished: sends what it can, and fails if the history ends in a gap.
must_use struct error *agent_finish(struct agent *agent);

// How the agent is doing, and the two pages that say so.
#pragma once

#include "agent/delivery/delivery.h"
#include "base/buffer.h"
#include "record/rotation.h"

// As of the end of the last interval, but for the delivery's counters.
struct agent_status {
    const char *engine;
    u32 rate_hz;
    u64 interval_ns, max_disk_bytes;
    u64 start_unix_ns;

    u64 intervals, samples, recorded_bytes;
    struct losses losses;
    u64 last_interval_ns; // When it was handed over, or else the start; on CLOCK_MONOTONIC.
    struct collector_census census;
    u64 kernel_processes;

    u64 history_files, history_bytes, history_start_unix_ns;
    u64 unkept_intervals;
    bool history_is_failing;

    struct delivery_counters delivery;
};

// Appends a line for each finding. A backend that is down is one, but no reason to be unhealthy:
// its data waits, and a restart would not help.
bool status_write_health(const struct agent_status *status, struct buffer *out);

// In Prometheus's text format.
void status_write_metrics(const struct agent_status *status, struct buffer *out);

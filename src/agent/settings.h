// What the agent is to do. The command line and the config file share one table of settings, and
// the command line wins.
#pragma once

#include "agent/config.h"
#include "agent/delivery/delivery.h"
#include "cli/record/options.h"

struct agent_settings {
    struct record_options record;
    u64 interval_ns;
    const char *dir; // NULL for no history.
    u64 max_disk_bytes;
    const char *urls[BACKEND_COUNT];
    vector(const char *) labels;
    u64 flush_timeout_ns;
    bool has_metrics;
    u32 metrics_port; // 0 for any free one.
    bool only_checks;

    config_entries config; // Owns the file's strings.
};

struct agent_settings agent_settings_new(void);
void agent_settings_free(struct agent_settings *settings);

// Applies the text of a config file, once. An error names the file and the line.
must_use struct error *agent_settings_read(struct agent_settings *settings, struct bytes text,
                                           const char *file_name);

// False if the command should end with *status.
must_use bool agent_settings_parse(struct agent_settings *settings, int argc, char **argv,
                                   int *status);

// Without the spool, which is the caller's to place.
struct delivery_settings agent_settings_delivery(const struct agent_settings *settings);

// What the agent is to do. The keys of its config file are the long options of its table, and the
// command line wins over the file.
#pragma once

#include "agent/agent.h"
#include "cli/agent/config.h"
#include "cli/record/options.h"

struct agent_options {
    struct record_options record;
    struct agent_settings agent;
    text_list labels;
    const char *config_path;
    bool only_checks;

    config_entries config; // Owns the file's strings.
};

extern const struct option_row agent_option_table[];

struct agent_options agent_options_new(void);
void agent_options_free(struct agent_options *options);

// Applies the text of a config file, once. An error names the file and the line.
must_use struct error *agent_options_read(struct agent_options *options, struct bytes text,
                                          const char *file_name);

// False if the command should end with *status.
must_use bool agent_options_parse(struct agent_options *options, const struct command *command,
                                  int argc, char **argv, int *status);

// The command line of `record`, and of the commands that take its options.
#pragma once

#include "cli/selection_options.h"
#include "export/format.h"
#include "record/recorder.h"

struct record_options {
    struct recorder_options recorder; // Without the pid of a command, which is not yet known.
    char **command;                   // NULL unless the target is one.
    const char *user;
    u64 duration_ns; // 0 for no limit.
    bool quiet;

    const char *output;
    const struct format *format; // NULL to write a recording.
    struct selection selection;  // For the export and the summary.

    const struct command_line *extra;
    u32 target_count;
    vector(const char *) symbol_folders;
    struct buffer description;
    struct buffer default_output;
};

enum { OPTION_EXTRA = OPTION_OWN + 50 };

// Prints the lines of --help for the options that say what to sample and how.
void record_options_print_help(void);

// `extra` is NULL for `record`. Another command gives its name, its help, and its own options, with
// codes from OPTION_EXTRA on, and then gets no default output.
// False if the command should end with *status. Free the options in either case.
must_use bool record_options_parse(struct record_options *options, const struct command_line *extra,
                                   int argc, char **argv, int *status);
void record_options_free(struct record_options *options);

// The two halves of that, for a command that gathers its options itself. Start from all zeros.
// `name` is an option's long form, and `value` must outlive the options.
must_use struct error *record_options_set(struct record_options *options, const char *name,
                                          const char *value);
must_use struct error *record_options_complete(struct record_options *options,
                                               const struct command_line *line);

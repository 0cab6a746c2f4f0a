// The command line of `record`, and of the commands that take its options.
#pragma once

#include "cli/options/command.h"
#include "export/format.h"
#include "record/recorder.h"

struct record_options {
    struct recorder_options recorder; // Without the pid of a command, which is not yet known.
    char **command;                   // NULL unless the target is one.
    const char *user;
    regex_t *wanted; // Of --process.
    u64 duration_ns; // 0 for no limit.
    bool quiet;
    u32 control_fd; // 0 for none. See control.h.

    const char *output;
    const struct format *format; // NULL to write a recording.
    struct selection selection;  // For the export and the summary.

    u32 target_count;
    text_list symbol_folders;
    text_list event_names;
    struct buffer description;
    struct buffer default_output;
};

// What to sample, and how.
extern const struct option_row sampling_options[];

// Those, and what `record` writes.
extern const struct option_row record_option_table[];

// Checks the options as a whole, once they are set, and takes the operands as the command.
must_use struct error *record_options_complete(struct record_options *options,
                                               struct operands operands);

// Names the output, if no option has.
void record_options_default_output(struct record_options *options);

void record_options_free(struct record_options *options);

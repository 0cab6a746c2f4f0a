// The command line of `record`.
#pragma once

#include "app/input.h"
#include "capture/recorder.h"
#include "export/format.h"

struct record_options {
    struct recorder_options recorder; // Without the pid of a command, which is not yet known.
    char **command;                   // NULL unless the target is one.
    const char *user;
    u64 duration_ns; // 0 for no limit.
    bool quiet;

    const char *output;
    const struct format *format; // NULL to write a recording.
    struct selection selection;  // For the export and the summary.

    u32 target_count;
    vector(const char *) symbol_folders;
    struct buffer description;
    struct buffer default_output;
};

// False if the command should end with *status. Free the options in either case.
must_use bool record_options_parse(struct record_options *options, int argc, char **argv,
                                   int *status);
void record_options_free(struct record_options *options);

// A command: its table of options, the rest of its help, and the parsing of its command line.
#pragma once

#include "cli/options/status.h"
#include "cli/options/table.h"

// Lines that the help shows as they are, under a title.
struct help_appendix {
    const char *title;
    void (*add_lines)(struct buffer *out);
};

struct command {
    const char *name;
    const char *summary;     // For the list of commands.
    const char *usage;       // What follows "stackline NAME": a line for each form.
    const char *description; // A paragraph. It is wrapped, like the notes and the options' help.
    const struct option_row *options;
    enum completion operands;
    const char *notes;                    // A paragraph after the options; may be NULL.
    const struct help_appendix *appendix; // May be NULL.
    const char *examples;                 // A line for each.

    // Gets its own name as argv[0], and returns the exit status.
    int (*run)(const struct command *command, int argc, char **argv);
};

struct operands {
    char **items; // They end in NULL.
    size_t count;
};

// Sets the options in `values`, which are its table's OPTION_VALUES. False if the command should
// end with *status, after --help or a mistake that has been reported.
must_use bool command_parse(const struct command *command, int argc, char **argv, void *values,
                            struct operands *operands, int *status);

// Its options, and last --help. The caller frees the list.
option_list command_options(const struct command *command);

// Prints and frees the error, and returns STATUS_USAGE; for NULL, STATUS_OK.
int command_fail_usage(const struct command *command, struct error *err);

void command_print_help(const struct command *command);

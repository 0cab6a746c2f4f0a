// What all commands share: option parsing, exit statuses and messages.
#pragma once

#include <getopt.h>

#include "base/error.h"
#include "base/vector.h"
#include "cli/options/status.h"

// Options with no short form take their codes from here on; each group has a hundred.
enum { OPTION_OWN = 1000, OPTION_SELECTION = 1100 };

struct command_line {
    const char *command; // Its name, for messages.
    void (*print_help)(void);
    // Ends in a row of zeros. A code below 128 is also the option's short form.
    const struct option *options;
    // `value` is NULL for an option that takes none.
    struct error *(*on_option)(void *context, int code, const char *value);
    void *context;
    bool stop_at_operand; // For a COMMAND with options of its own.

    // Set by cli_parse. The list ends in NULL.
    char **operands;
    size_t operand_count;
};

// False if the command should end with *status, after --help or a mistake that has been reported.
must_use bool cli_parse(struct command_line *line, int argc, char **argv, int *status);

// Both print and free the error. They return STATUS_FAILURE and STATUS_USAGE; for NULL, STATUS_OK.
int cli_fail(struct error *err);
int cli_fail_usage(const char *command, struct error *err);

// As cli_fail, for a command that writes data: a reader that has left, like `head`, gets no
// message.
int cli_finish(struct error *err);

printf_like(1) void cli_warn(const char *format, ...);

// Each names `option` in its error.
must_use struct error *cli_parse_uint(const char *option, const char *text, u32 least, u32 most,
                                      u32 *out);
must_use struct error *cli_parse_time(const char *option, const char *text, u64 *out_ns);
// K, M, G and T, also as Ki or KiB, are powers of 1024; kB, MB, GB and TB are powers of 1000.
must_use struct error *cli_parse_size(const char *option, const char *text, u64 *out_bytes);
// "5", "2.5" or "5%".
must_use struct error *cli_parse_percent(const char *option, const char *text, double *out);
// `choices` is like "mixed|python|all", and *out becomes the position in it.
must_use struct error *cli_parse_choice(const char *option, const char *text, const char *choices,
                                        u32 *out);

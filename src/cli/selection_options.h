// What the commands that read recordings share: the selection options, and opening their operands.
#pragma once

#include "analysis/profile.h"
#include "cli/options.h"

#define DEFAULT_RECORDING "stackline.sl"

enum {
    OPTION_MEASURE = OPTION_SELECTION,
    OPTION_FRAMES,
    OPTION_ROOT,
    OPTION_PID,
    OPTION_THREAD,
    OPTION_FROM,
    OPTION_TO,
    OPTION_ZONE,
    OPTION_WITH_LABEL,
    OPTION_FOCUS,
    OPTION_NOLINENO,
    OPTION_FULL_FILENAMES,
    OPTION_COMMAND_LINES,
    OPTION_SOURCE,
    OPTION_NO_SOURCE,
};

// Rows for a command's table of options. The first group is also what `record -f` takes.
// clang-format off
#define SPELLING_OPTIONS                                            \
    { "frames", required_argument, NULL, OPTION_FRAMES },           \
    { "root", required_argument, NULL, OPTION_ROOT },               \
    { "threads", no_argument, NULL, 't' },                          \
    { "function", no_argument, NULL, 'F' },                         \
    { "nolineno", no_argument, NULL, OPTION_NOLINENO },             \
    { "command-lines", no_argument, NULL, OPTION_COMMAND_LINES },   \
    { "source", required_argument, NULL, OPTION_SOURCE },           \
    { "no-source", no_argument, NULL, OPTION_NO_SOURCE },           \
    { "full-filenames", no_argument, NULL, OPTION_FULL_FILENAMES }

#define SELECTION_OPTIONS                                           \
    SPELLING_OPTIONS,                                               \
    { "measure", required_argument, NULL, OPTION_MEASURE },         \
    { "pid", required_argument, NULL, OPTION_PID },                 \
    { "thread", required_argument, NULL, OPTION_THREAD },           \
    { "from", required_argument, NULL, OPTION_FROM },               \
    { "to", required_argument, NULL, OPTION_TO },                   \
    { "zone", required_argument, NULL, OPTION_ZONE },               \
    { "label", required_argument, NULL, OPTION_WITH_LABEL },        \
    { "focus", required_argument, NULL, OPTION_FOCUS }
// clang-format on

// The "Selection:" section of a command's help.
void selection_print_help(void);

// Applies one of SELECTION_OPTIONS.
must_use struct error *selection_set(struct selection *selection, int code, const char *value);

// Recordings, and a profile over them. All zeros is a closed one.
struct input {
    struct recording *recording;
    struct profile profile;
};

// With no paths it opens DEFAULT_RECORDING. It warns of damaged and unfinished files. Close it
// after a failure too.
must_use struct error *input_open(struct input *input, char *const *paths, size_t count,
                                  const struct selection *selection);
// The same, for what may be shown to others: without arguments, unless --command-lines is given.
must_use struct error *input_open_for_export(struct input *input, char *const *paths, size_t count,
                                             const struct selection *selection);
void input_close(struct input *input);

// Fails if writing to `path` would replace one of the recordings.
must_use struct error *input_check_output(const struct input *input, const char *path);

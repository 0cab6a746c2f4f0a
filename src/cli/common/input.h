// The recordings that a command reads.
#pragma once

#include "analysis/profile.h"

#define DEFAULT_RECORDING "stackline.sl"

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

// Appends a space and the path as a command would have it, in a form that a shell takes.
void input_add_operand(struct buffer *out, const char *path);

// Fails if writing to `path` would replace one of the recordings.
must_use struct error *input_check_output(const struct input *input, const char *path);

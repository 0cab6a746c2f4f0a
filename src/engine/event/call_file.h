// Finds the file that a "call:" event means.
#pragma once

#include "base/fs/target_root.h"
#include "collect/source.h"

struct call_file {
    int fd;
    char *path;
    struct root *root; // In which it has that path.
};

// `name` is a path, or a library's name with or without its version, or NULL for the target's
// executable. Close the result after a failure too.
must_use struct error *call_file_open(const char *name, const struct target *target,
                                      struct call_file *out);
void call_file_close(struct call_file *file);

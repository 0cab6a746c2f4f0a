// Turns a file of `perf record` into a recording, by replaying its events to the collector.
#pragma once

#include "base/error.h"

struct import_options {
    const char *event; // Its name in the file; NULL for all.
    const char *const *symbol_folders;
    size_t symbol_folder_count;
};

// Both descriptors stay the caller's, and `in_fd` must be seekable. `out_name` is for messages.
must_use struct error *import_perf_data(int in_fd, int out_fd, const char *out_name,
                                        const struct import_options *options);

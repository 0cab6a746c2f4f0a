// Finds the files that a perf.data's processes had mapped. What is at a path today counts only if
// it is provably the same file: by its build ID, or where perf noted none, by its inode and age.
// Failing that, perf may have kept a copy in its build-ID cache.
#pragma once

#include "base/fs/target_root.h"
#include "engine/perf_data/perf_data.h"
#include "target/proc/mapping_event.h"

struct recorded_files {
    const struct perf_data *data;
    // The owner sets these: the time of the last event, and the latest that it can have been.
    u64 end_ns, end_unix_ns;
    const struct root *root; // The owner sets this too.
    struct map first_files;  // Hash of a path -> the first file that was mapped from it.
};

void recorded_files_init(struct recorded_files *files, const struct perf_data *data);
void recorded_files_free(struct recorded_files *files);

// Every mapping must be noted before the first one is opened.
void recorded_files_note(struct recorded_files *files, const struct mapping_event *mapping);

// A descriptor that the caller closes, or -1 and the reason.
int recorded_files_open(const struct recorded_files *files, const struct mapping_event *mapping,
                        const char **problem);

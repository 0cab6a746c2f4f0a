// For a source whose events happened earlier, and perhaps elsewhere. Their pids say nothing about
// the processes that run here now, so the collector looks at none, and asks the source for files.
#pragma once

#include "base/fs/target_root.h"
#include "target/proc/mapping_event.h"

struct replay {
    // A descriptor of the file that was mapped, or -1 and the reason.
    int (*open_file)(void *context, const struct mapping_event *mapping, const char **problem);
    void *context;
    bool has_our_vdso;
    u32 uid;           // Taken for that of every process.
    struct root *root; // Likewise.
    u64 start_ns;      // Of the recording, on the events' clock.
    u64 start_unix_ns; // The same moment, or an earlier one if that is in doubt.
};

#pragma once

#include "base/types.h"

// Code that was mapped into a process, as the kernel describes it.
struct mapping_event {
    u64 time_ns;
    u32 pid, tid;
    u64 start, size;
    u64 file_offset;
    u64 device; // As makedev() gives it.
    u64 inode;
    u64 inode_generation;  // 0 if unknown.
    struct bytes build_id; // Given instead of the three above, if perf was asked to.
    const char *path;      // As the process sees it, or like "[vdso]" or "//anon".
    bool may_be_copy;      // A scan found it among the segments of another file.
};

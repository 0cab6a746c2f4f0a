// Relates the kernel that a perf.data was recorded on to the one that is running, whose symbols are
// the only ones at hand. They apply if it is the same build, even after a reboot has moved it.
#pragma once

#include "engine/perf_data/perf_data.h"
#include "target/proc/mapping_event.h"

// An address that no kernel has a name for, even as a return address.
enum { KERNEL_NOWHERE = 1 };

struct kernel_range {
    u64 start, size;
    u64 shift; // From a recorded address to that code's address now.
};

// All zeros is a kernel of which nothing can be named.
struct recorded_kernel {
    bool is_running_build;
    vector(struct kernel_range) ranges;
};

void recorded_kernel_init(struct recorded_kernel *kernel, const struct perf_data *data);
void recorded_kernel_free(struct recorded_kernel *kernel);

// Takes perf's record of where the kernel, or one of its modules, was.
void recorded_kernel_map(struct recorded_kernel *kernel, const struct mapping_event *mapping);

// Where that code is now, or KERNEL_NOWHERE.
u64 recorded_kernel_translate(const struct recorded_kernel *kernel, u64 address);

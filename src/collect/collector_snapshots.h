// For a dump, which reads a process at one moment and hands each thread in as a sample.
#pragma once

#include "collect/collector_samples.h"
#include "runtime/interleave.h"

// A process of which nothing was announced. It is read from /proc if it is still there.
struct process *collector_discover(struct collector *collector, u32 pid, u64 start_ns);

// One that no longer runs, and that the caller describes.
struct process *collector_add_process(struct collector *collector, u32 pid);

struct modules *collector_modules(struct collector *collector);

// Like collector_add_sample, but nothing more is found out about the thread. If the process has
// runtimes, the result is the sample's user frames. It lasts until the next sample.
const merged_frames *collector_add_snapshot(struct collector *collector, struct process *process,
                                            const struct raw_sample *raw,
                                            const struct native_stack *native);

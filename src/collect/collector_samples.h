// How a source hands samples to the collector.
#pragma once

#include "collect/collector.h"
#include "collect/stack/unwind.h"

void collector_sample(struct collector *collector, const struct raw_sample *sample);

// For a thread that is off the CPU and not stopped, whose stacks are both still to be walked over
// live memory. The sample counts only if `has_stayed`, called afterwards, says so.
void collector_sample_blocked(struct collector *collector, const struct raw_sample *sample,
                              bool (*has_stayed)(void *context), void *context);

// Whether a sample would be kept. It is not while too many wait for their names.
bool collector_has_room(const struct collector *collector);

// For a sample with a block. Its innermost frames in that range are the sampler's, and left out.
void collector_add_allocation(struct collector *collector, struct process *process,
                              const struct raw_sample *raw, u64 sampler_start, u64 sampler_end);

// The steps of collector_sample_blocked, for a source that takes them at different times.
//
// Completes the native stack.
void collector_walk_native(struct collector *collector, struct process *process,
                           const struct raw_sample *raw, struct native_stack *native);

// Walks both stacks of a blocked thread, and points `raw` to the managed frames.
void collector_walk_blocked(struct collector *collector, struct process *process,
                            struct raw_sample *raw, struct native_stack *native,
                            struct managed_stack *managed);

// Queues a sample whose stacks have been walked.
void collector_add_sample(struct collector *collector, struct process *process,
                          const struct raw_sample *raw, const struct native_stack *native);

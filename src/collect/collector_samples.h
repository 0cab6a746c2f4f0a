// How a source hands samples to the collector.
#pragma once

#include "collect/collector.h"
#include "collect/stack/unwind.h"
#include "runtime/python/walk/loop.h"

void collector_sample(struct collector *collector, const struct raw_sample *sample);

// For a thread that is off the CPU and not stopped, whose stacks are both still to be walked over
// live memory. The sample counts only if `has_stayed`, called afterwards, says so.
void collector_sample_blocked(struct collector *collector, const struct raw_sample *sample,
                              bool (*has_stayed)(void *context), void *context);

// The two steps of that, for a source that adds one stack several times.
//
// Walks both stacks of a blocked thread, and puts the Python frames into `raw`.
void collector_walk_blocked(struct collector *collector, struct process *process,
                            struct raw_sample *raw, struct native_stack *native,
                            struct python_stack *python);

// Queues a sample whose stacks have been walked.
void collector_add_sample(struct collector *collector, struct process *process,
                          const struct raw_sample *raw, const struct native_stack *native);

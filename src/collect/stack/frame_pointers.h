// Checks a stack that the kernel found by following frame pointers. It follows that register
// whether or not the code keeps a frame in it, and only the unwind rules can tell.
#pragma once

#include "collect/stack/unwind.h"

// In a native stack, the address of a frame that stands for one or more callers that were skipped.
#define SKIPPED_FRAMES UINT64_MAX

// Appends the sample's frames to `out` as far as they lie in code, and says why they end there.
enum stack_end frame_pointers_take(struct native_stack *out, struct rule_cache *rules,
                                   const struct process *process, const struct raw_sample *sample);

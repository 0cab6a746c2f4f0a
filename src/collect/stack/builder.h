// Puts the kernel, native and managed frames of a sample in one stack, in the symbolizer's queue.
#pragma once

#include "collect/stack/symbolizer.h"
#include "collect/stack/unwind.h"
#include "runtime/merge.h"

struct stack_builder {
    struct symbolizer *symbolizer;
    struct merger merger;
    bool is_in_sleep;    // The last stack's innermost managed frame.
    size_t kernel_limit; // Of the running kernel; 0 until it is needed.
};

void stack_builder_free(struct stack_builder *builder);

// Queues the frames, and sets the fields of `out` that say how far they can be trusted.
void stack_builder_add(struct stack_builder *builder, struct process *process,
                       const struct raw_sample *raw, const struct native_stack *native,
                       struct sample *out);

// For a sample whose managed frames are not all shown. What names a piece of code is copied only
// with its first sample, and the process may be gone by the next.
void stack_builder_keep_names(struct process *process, const struct raw_sample *raw);

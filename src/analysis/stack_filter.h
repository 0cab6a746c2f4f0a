// Turns a recorded stack into the one that a selection shows: --root, --frames, the line options
// and --focus. Private to this folder.
#pragma once

#include "analysis/focus.h"

struct filtered_stack {
    stack_id stack;
    u32 lost_symbols;
    enum focus_state focus;
};

struct stack_filter {
    struct profile *profile;
    struct tables *tables;
    struct focus focus;
    u32_vector roots;        // By thread id.
    vector(bool) has_python; // By recorded stack id.
    struct map memo;
    u32_vector pending;
    struct buffer label;
};

// Whether `frames` leaves out a function's frames. In a stack without Python frames, the
// interpreter's machinery is all there is to show.
static inline bool stack_filter_hides(enum frames_shown frames, bool stack_has_python,
                                      struct function_row function)
{
    if (frames == FRAMES_PYTHON)
        return function.kind != FUNCTION_MANAGED && function.kind != FUNCTION_MARK;
    return frames == FRAMES_MIXED && stack_has_python && function.flags & FUNCTION_PLUMBING;
}

// Free it after a failure too.
must_use struct error *stack_filter_init(struct stack_filter *stack_filter,
                                         struct profile *profile);
void stack_filter_free(struct stack_filter *stack_filter);

// The stack that --root puts under all of a thread's.
stack_id stack_filter_root(struct stack_filter *stack_filter, thread_id thread);

struct filtered_stack stack_filter_apply(struct stack_filter *stack_filter, thread_id thread,
                                         stack_id recorded);

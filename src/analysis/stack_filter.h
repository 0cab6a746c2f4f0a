// Turns a recorded stack into the one that a selection shows: --root, --frames, --focus, --hide,
// --start-at, --no-inline and the line options.
#pragma once

#include "analysis/focus.h"
#include "analysis/heap/sites.h"
#include "base/text.h"

struct filtered_stack {
    stack_id stack;
    stack_id site; // The part of it that ends at an allocation's site, or 0.
    u32 lost_symbols;
    enum focus_state focus;
    bool hides_leaf;
};

struct stack_filter {
    struct profile *profile;
    struct tables *tables;
    struct focus focus, start, hidden[HIDE_LIMIT];
    u32_vector roots;         // By thread id.
    vector(bool) has_managed; // By recorded stack id.
    vector(bool) imports;     // By function id: whether it is import machinery to be collapsed.
    bool ends_at_sites;
    struct allocation_sites sites;
    struct map memo;
    u32_vector pending;
    struct buffer label;
};

// Whether `frames` leaves out a function's frames. In a stack without managed frames, the
// interpreter's machinery is all there is to show. Not for FRAMES_OWN.
static inline bool stack_filter_hides(const struct tables *tables, enum frames_shown frames,
                                      bool stack_has_managed, struct function_row function)
{
    const char *language = frames_language(frames);
    if (language && function.kind == FUNCTION_MANAGED)
        return *language && !text_equal(language, tables_text(tables, function.language));
    if (language)
        return function.kind != FUNCTION_MARK;
    return frames == FRAMES_MIXED && stack_has_managed && function.flags & FUNCTION_PLUMBING;
}

// Free it after a failure too.
must_use struct error *stack_filter_init(struct stack_filter *stack_filter,
                                         struct profile *profile);
void stack_filter_free(struct stack_filter *stack_filter);

// The stack that --root puts under all of a thread's.
stack_id stack_filter_root(struct stack_filter *stack_filter, thread_id thread);

struct filtered_stack stack_filter_apply(struct stack_filter *stack_filter, thread_id thread,
                                         stack_id recorded);

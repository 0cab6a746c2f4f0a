// The interned tables of a recording in memory. Equal rows have equal ids, row 0 of each table is
// all zeros, and every id in a row is in range. Strings are valid UTF-8 without NUL, but may hold
// any other control character.
//
// Adding a row may move the others: copy a row rather than keep a pointer to it.
#pragma once

#include "base/buffer.h"
#include "base/interner.h"
#include "recording/model.h"

struct tables {
    struct interner strings;
    vector(struct module_row) modules;
    vector(struct function_row) functions;
    vector(struct frame_row) frames;
    vector(struct stack_row) stacks;
    struct map module_ids, function_ids, frame_ids, stack_ids;
};

void tables_init(struct tables *tables);
void tables_free(struct tables *tables);

module_id tables_add_module(struct tables *tables, struct module_row module);
function_id tables_add_function(struct tables *tables, struct function_row function);
frame_id tables_add_frame(struct tables *tables, struct frame_row frame);
stack_id tables_add_stack(struct tables *tables, stack_id parent, frame_id frame);

// A frame that is only a name, such as a mark or a root.
frame_id tables_add_named_frame(struct tables *tables, enum function_kind kind, u32 flags,
                                const char *name, string_id file);

// Replaces the contents of `out` with the stack's frames, root first.
void tables_stack_frames(const struct tables *tables, stack_id stack, u32_vector *out);

static inline const char *tables_text(const struct tables *tables, string_id id)
{
    return interner_text(&tables->strings, id);
}

static inline struct function_row tables_frame_function(const struct tables *tables, frame_id frame)
{
    return tables->functions.items[tables->frames.items[frame].function];
}

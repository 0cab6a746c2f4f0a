#include "analysis/imports.h"

#include "base/text.h"

stack_id imports_add_frame(struct import_state *state, struct tables *tables, stack_id stack,
                           frame_id frame, bool is_machinery)
{
    if (is_machinery)
        return state->import = state->import ?: tables_add_stack(tables, state->importer, frame);
    struct function_row function = tables_frame_function(tables, frame);
    bool is_managed = function.kind == FUNCTION_MANAGED;
    if (state->import && is_managed && text_equal(tables_text(tables, function.name), "<module>"))
        stack = state->importer;
    stack = tables_add_stack(tables, stack, frame);
    if (is_managed)
        state->import = 0;
    // Native code that imports with no managed caller, as at the start, keeps its frames.
    if (is_managed || !(state->import || state->has_managed))
        state->importer = stack;
    state->has_managed |= is_managed;
    return stack;
}

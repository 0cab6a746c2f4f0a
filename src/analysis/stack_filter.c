#include "analysis/stack_filter.h"

#include "base/text.h"

// Stacks share their callers, so remembering what each became makes the work follow the number of
// stacks and not their depth.
struct memo_key {
    stack_id root;
    stack_id recorded;
    u32 hide_plumbing;
};

struct error *reshaper_init(struct reshaper *reshaper, struct profile *profile)
{
    struct tables *tables = &profile->recording->tables;
    *reshaper = (struct reshaper){
        .profile = profile,
        .tables = tables,
        .memo = map_of(struct memo_key, struct reshaped),
    };

    vector_resize(&reshaper->roots, profile->recording->threads.count);
    vector_resize(&reshaper->has_python, tables->stacks.count);
    for (size_t id = 1; id < tables->stacks.count; id++) {
        struct stack_row stack = tables->stacks.items[id];
        reshaper->has_python.items[id] =
            reshaper->has_python.items[stack.parent] ||
            tables_frame_function(tables, stack.frame).kind == FUNCTION_PYTHON;
    }
    return focus_init(&reshaper->focus, profile);
}

void reshaper_free(struct reshaper *reshaper)
{
    focus_free(&reshaper->focus);
    vector_free(&reshaper->roots);
    vector_free(&reshaper->has_python);
    map_free(&reshaper->memo);
    vector_free(&reshaper->pending);
    buffer_free(&reshaper->label);
}

stack_id reshaper_root(struct reshaper *reshaper, thread_id id)
{
    const struct profile *profile = reshaper->profile;
    if (profile->selection.root == ROOT_NONE || reshaper->roots.items[id])
        return reshaper->roots.items[id];

    const struct thread_row *thread = &profile->recording->threads.items[id];
    const struct process_row *process = &profile->recording->processes.items[thread->process];
    const char *thread_name = tables_text(reshaper->tables, thread->name);
    const char *name = profile_process_name(profile, thread->process);
    if (!process->program && *thread_name && !text_equal(name, "kernel"))
        name = thread_name;

    struct buffer *label = &reshaper->label;
    label->count = 0;
    if (profile->selection.root == ROOT_THREAD)
        buffer_printf(label, "%s (tid %u)", *thread_name ? thread_name : name, thread->tid);
    else if (profile->selection.root == ROOT_PROCESS)
        buffer_printf(label, "%s (pid %u)", name, process->pid);
    else
        buffer_add_text(label, name);

    frame_id frame = tables_add_named_frame(reshaper->tables, FUNCTION_ROOT, 0, buffer_text(label),
                                            process->program);
    reshaper->roots.items[id] = tables_add_stack(reshaper->tables, 0, frame);
    return reshaper->roots.items[id];
}

static struct reshaped add_frame(struct reshaper *reshaper, struct reshaped callers, frame_id id,
                                 bool hide_plumbing)
{
    const struct selection *selection = &reshaper->profile->selection;
    struct frame_row frame = reshaper->tables->frames.items[id];
    struct function_row function = reshaper->tables->functions.items[frame.function];

    callers.lost_symbols += !!(function.flags & FUNCTION_LOST);
    if (reshape_hides(selection->frames, hide_plumbing, function))
        return callers;

    callers.focus = focus_step(&reshaper->focus, callers.focus, id);
    function_id alias = profile_function_alias(reshaper->profile, frame.function);
    if (selection->lines != LINES_CURRENT || alias != frame.function) {
        u32 first_line = reshaper->tables->functions.items[alias].first_line;
        if (selection->lines != LINES_CURRENT)
            frame.line = selection->lines == LINES_FIRST ? first_line : 0;
        frame.function = alias;
        id = tables_add_frame(reshaper->tables, frame);
    }
    callers.stack = tables_add_stack(reshaper->tables, callers.stack, id);
    return callers;
}

struct reshaped reshaper_apply(struct reshaper *reshaper, thread_id thread, stack_id recorded)
{
    bool hide_plumbing =
        reshaper->profile->selection.frames == FRAMES_MIXED && reshaper->has_python.items[recorded];
    struct memo_key key = { reshaper_root(reshaper, thread), recorded, hide_plumbing };

    const struct tables *tables = reshaper->tables;
    string_id root = tables_frame_function(tables, tables->stacks.items[key.root].frame).name;
    struct reshaped result = {
        .stack = key.root,
        .focus = focus_start(&reshaper->focus, tables_text(tables, root)),
    };
    for (; key.recorded; key.recorded = reshaper->tables->stacks.items[key.recorded].parent) {
        const struct reshaped *known = map_find(&reshaper->memo, &key);
        if (known) {
            result = *known;
            break;
        }
        vector_push(&reshaper->pending, key.recorded);
    }
    while (reshaper->pending.count) {
        key.recorded = reshaper->pending.items[--reshaper->pending.count];
        frame_id frame = reshaper->tables->stacks.items[key.recorded].frame;
        result = add_frame(reshaper, result, frame, hide_plumbing);
        *(struct reshaped *)map_insert(&reshaper->memo, &key, NULL) = result;
    }
    if (result.stack == key.root && focus_takes_empty(&reshaper->focus))
        result.focus = FOCUS_INSIDE;
    return result;
}

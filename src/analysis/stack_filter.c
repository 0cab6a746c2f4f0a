#include "analysis/stack_filter.h"

#include "base/text.h"

// Stacks share their callers, so remembering what each became makes the work follow the number of
// stacks and not their depth.
struct memo_key {
    stack_id root;
    stack_id recorded;
    u32 hide_plumbing;
};

struct error *stack_filter_init(struct stack_filter *stack_filter, struct profile *profile)
{
    struct tables *tables = &profile->recording->tables;
    *stack_filter = (struct stack_filter){
        .profile = profile,
        .tables = tables,
        .ends_at_sites = profile->selection.ends_at_sites && profile_heap_measure(profile) &&
                         profile->selection.frames == FRAMES_MIXED,
        .memo = map_of(struct memo_key, struct filtered_stack),
    };

    vector_resize(&stack_filter->roots, profile->recording->threads.count);
    vector_resize(&stack_filter->has_managed, tables->stacks.count);
    for (size_t id = 1; id < tables->stacks.count; id++) {
        struct stack_row stack = tables->stacks.items[id];
        stack_filter->has_managed.items[id] =
            stack_filter->has_managed.items[stack.parent] ||
            tables_frame_function(tables, stack.frame).kind == FUNCTION_MANAGED;
    }
    return focus_init(&stack_filter->focus, profile);
}

void stack_filter_free(struct stack_filter *stack_filter)
{
    focus_free(&stack_filter->focus);
    vector_free(&stack_filter->roots);
    vector_free(&stack_filter->has_managed);
    allocation_sites_free(&stack_filter->sites);
    map_free(&stack_filter->memo);
    vector_free(&stack_filter->pending);
    buffer_free(&stack_filter->label);
}

stack_id stack_filter_root(struct stack_filter *stack_filter, thread_id id)
{
    const struct profile *profile = stack_filter->profile;
    if (profile->selection.root == ROOT_NONE || stack_filter->roots.items[id])
        return stack_filter->roots.items[id];

    const struct thread_row *thread = &profile->recording->threads.items[id];
    const struct process_row *process = &profile->recording->processes.items[thread->process];
    const char *thread_name = tables_text(stack_filter->tables, thread->name);
    const char *name = profile_process_name(profile, thread->process);
    if (!process->program && *thread_name && !text_equal(name, "kernel"))
        name = thread_name;

    struct buffer *label = &stack_filter->label;
    label->count = 0;
    if (profile->selection.root == ROOT_THREAD)
        buffer_printf(label, "%s (tid %u)", *thread_name ? thread_name : name, thread->tid);
    else if (profile->selection.root == ROOT_PROCESS)
        buffer_printf(label, "%s (pid %u)", name, process->pid);
    else
        buffer_add_text(label, name);

    frame_id frame = tables_add_named_frame(stack_filter->tables, FUNCTION_ROOT, 0,
                                            buffer_text(label), process->program);
    stack_filter->roots.items[id] = tables_add_stack(stack_filter->tables, 0, frame);
    return stack_filter->roots.items[id];
}

static struct filtered_stack add_frame(struct stack_filter *stack_filter,
                                       struct filtered_stack callers, frame_id id,
                                       bool hide_plumbing)
{
    const struct selection *selection = &stack_filter->profile->selection;
    struct frame_row frame = stack_filter->tables->frames.items[id];
    struct function_row function = stack_filter->tables->functions.items[frame.function];

    callers.lost_symbols += !!(function.flags & FUNCTION_LOST);
    callers.hides_leaf =
        stack_filter_hides(stack_filter->tables, selection->frames, hide_plumbing, function);
    if (callers.hides_leaf)
        return callers;

    callers.focus = focus_step(&stack_filter->focus, callers.focus, id);
    function_id alias = profile_function_alias(stack_filter->profile, frame.function);
    if (selection->lines != LINES_CURRENT || alias != frame.function) {
        u32 first_line = stack_filter->tables->functions.items[alias].first_line;
        if (selection->lines != LINES_CURRENT)
            frame.line = selection->lines == LINES_FIRST ? first_line : 0;
        frame.function = alias;
        id = tables_add_frame(stack_filter->tables, frame);
    }
    callers.stack = tables_add_stack(stack_filter->tables, callers.stack, id);
    if (stack_filter->ends_at_sites &&
        allocation_sites_has(&stack_filter->sites, stack_filter->tables, id, hide_plumbing))
        callers.site = callers.stack;
    return callers;
}

struct filtered_stack stack_filter_apply(struct stack_filter *stack_filter, thread_id thread,
                                         stack_id recorded)
{
    bool hide_plumbing = stack_filter->profile->selection.frames == FRAMES_MIXED &&
                         stack_filter->has_managed.items[recorded];
    struct memo_key key = { stack_filter_root(stack_filter, thread), recorded, hide_plumbing };

    const struct tables *tables = stack_filter->tables;
    string_id root = tables_frame_function(tables, tables->stacks.items[key.root].frame).name;
    struct filtered_stack result = {
        .stack = key.root,
        .focus = focus_start(&stack_filter->focus, tables_text(tables, root)),
    };
    for (; key.recorded; key.recorded = stack_filter->tables->stacks.items[key.recorded].parent) {
        const struct filtered_stack *known = map_find(&stack_filter->memo, &key);
        if (known) {
            result = *known;
            break;
        }
        vector_push(&stack_filter->pending, key.recorded);
    }
    while (stack_filter->pending.count) {
        key.recorded = stack_filter->pending.items[--stack_filter->pending.count];
        frame_id frame = stack_filter->tables->stacks.items[key.recorded].frame;
        result = add_frame(stack_filter, result, frame, hide_plumbing);
        *(struct filtered_stack *)map_insert(&stack_filter->memo, &key, NULL) = result;
    }
    if (result.stack == key.root && focus_takes_empty(&stack_filter->focus))
        result.focus = FOCUS_INSIDE;
    if (result.site && result.site != result.stack) {
        result.stack = result.site;
        result.hides_leaf = true;
    }
    return result;
}

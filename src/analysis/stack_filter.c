#include "analysis/stack_filter.h"

#include "analysis/imports.h"
#include "base/text.h"

// Stacks share their callers, so remembering what each became makes the work follow the number of
// stacks and not their depth.
struct memo_key {
    stack_id root;
    stack_id recorded;
    u32 hide_plumbing;
};

// What some outer frames of a stack have become.
struct partial_stack {
    struct filtered_stack filtered;
    struct import_state imports;
    bool awaits_start;
    bool hides_outline; // The function that the next frame may be inlined into is hidden.
};

static struct error *mark_frames(struct stack_filter *stack_filter)
{
    const struct profile *profile = stack_filter->profile;
    const struct selection *selection = &profile->selection;
    struct error *err =
        focus_init(&stack_filter->focus, profile, "--focus", selection->focus)
            ?: focus_init(&stack_filter->start, profile, "--start-at", selection->start_at);
    for (size_t i = 0; !err && i < HIDE_LIMIT; i++)
        err = focus_init(&stack_filter->hidden[i], profile, "--hide", selection->hidden[i]);
    return err;
}

struct error *stack_filter_init(struct stack_filter *stack_filter, struct profile *profile)
{
    struct tables *tables = &profile->recording->tables;
    *stack_filter = (struct stack_filter){
        .profile = profile,
        .tables = tables,
        .ends_at_sites = profile->selection.ends_at_sites && profile_heap_measure(profile) &&
                         profile->selection.frames == FRAMES_MIXED,
        .memo = map_of(struct memo_key, struct partial_stack),
    };

    vector_resize(&stack_filter->roots, profile->recording->threads.count);
    vector_resize(&stack_filter->has_managed, tables->stacks.count);
    for (size_t id = 1; id < tables->stacks.count; id++) {
        struct stack_row stack = tables->stacks.items[id];
        stack_filter->has_managed.items[id] =
            stack_filter->has_managed.items[stack.parent] ||
            tables_frame_function(tables, stack.frame).kind == FUNCTION_MANAGED;
    }
    vector_resize(&stack_filter->imports, tables->functions.count);
    for (size_t id = 1; profile->selection.frames != FRAMES_ALL && id < tables->functions.count;
         id++)
        stack_filter->imports.items[id] = language_is_importer(tables, tables->functions.items[id]);
    return mark_frames(stack_filter);
}

void stack_filter_free(struct stack_filter *stack_filter)
{
    focus_free(&stack_filter->focus);
    focus_free(&stack_filter->start);
    for (size_t i = 0; i < HIDE_LIMIT; i++)
        focus_free(&stack_filter->hidden[i]);
    vector_free(&stack_filter->roots);
    vector_free(&stack_filter->has_managed);
    vector_free(&stack_filter->imports);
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

static bool is_shown(const struct stack_filter *stack_filter, function_id id, bool hide_plumbing)
{
    const struct profile *profile = stack_filter->profile;
    if (profile->selection.frames == FRAMES_OWN)
        return profile_shows_as_own(profile, id);
    return !stack_filter_hides(stack_filter->tables, profile->selection.frames, hide_plumbing,
                               stack_filter->tables->functions.items[id]);
}

static bool is_hidden(const struct stack_filter *stack_filter, frame_id id)
{
    for (size_t i = 0; i < HIDE_LIMIT && stack_filter->hidden[i].row; i++) {
        if (focus_has_frame(&stack_filter->hidden[i], id))
            return true;
    }
    return false;
}

static frame_id respell(struct stack_filter *stack_filter, frame_id id, bool loses_outline)
{
    const struct selection *selection = &stack_filter->profile->selection;
    struct frame_row frame = stack_filter->tables->frames.items[id];
    function_id alias = selection->keeps_rows
                            ? frame.function
                            : profile_function_alias(stack_filter->profile, frame.function);
    if (selection->lines == LINES_CURRENT && alias == frame.function && !loses_outline)
        return id;
    u32 first_line = stack_filter->tables->functions.items[alias].first_line;
    if (selection->lines != LINES_CURRENT)
        frame.line = selection->lines == LINES_FIRST ? first_line : 0;
    frame.function = alias;
    frame.flags &= loses_outline ? ~(u32)FRAME_INLINED : ~0U;
    return tables_add_frame(stack_filter->tables, frame);
}

static void append(struct stack_filter *stack_filter, struct partial_stack *stack, frame_id id,
                   function_id function)
{
    struct filtered_stack *filtered = &stack->filtered;
    bool is_machinery =
        function < stack_filter->imports.count && stack_filter->imports.items[function];
    filtered->stack =
        imports_add_frame(&stack->imports, stack_filter->tables, filtered->stack, id, is_machinery);
    filtered->hides_leaf = is_machinery;
    if (is_machinery && filtered->site)
        filtered->site = filtered->stack;
}

static void add_frame(struct stack_filter *stack_filter, struct partial_stack *stack, frame_id id,
                      bool hide_plumbing)
{
    struct frame_row frame = stack_filter->tables->frames.items[id];
    struct filtered_stack *filtered = &stack->filtered;
    bool is_inlined = frame.flags & FRAME_INLINED;
    filtered->lost_symbols +=
        !!(stack_filter->tables->functions.items[frame.function].flags & FUNCTION_LOST);
    if (is_inlined && stack_filter->profile->selection.no_inline)
        return;
    filtered->hides_leaf = !is_shown(stack_filter, frame.function, hide_plumbing);
    if (filtered->hides_leaf)
        return;

    filtered->focus = focus_step(&stack_filter->focus, filtered->focus, id);
    stack->awaits_start = stack->awaits_start && !focus_has_frame(&stack_filter->start, id);
    filtered->hides_leaf = stack->awaits_start || is_hidden(stack_filter, id);
    bool loses_outline = is_inlined && stack->hides_outline;
    stack->hides_outline = filtered->hides_leaf && (!is_inlined || stack->hides_outline);
    if (filtered->hides_leaf)
        return;

    id = respell(stack_filter, id, loses_outline);
    append(stack_filter, stack, id, frame.function);
    if (stack_filter->ends_at_sites &&
        allocation_sites_has(&stack_filter->sites, stack_filter->tables, id, hide_plumbing))
        filtered->site = filtered->stack;
}

struct filtered_stack stack_filter_apply(struct stack_filter *stack_filter, thread_id thread,
                                         stack_id recorded)
{
    bool hide_plumbing = stack_filter->profile->selection.frames == FRAMES_MIXED &&
                         stack_filter->has_managed.items[recorded];
    struct memo_key key = { stack_filter_root(stack_filter, thread), recorded, hide_plumbing };

    const struct tables *tables = stack_filter->tables;
    string_id root = tables_frame_function(tables, tables->stacks.items[key.root].frame).name;
    struct partial_stack stack = {
        .filtered.stack = key.root,
        .filtered.focus = focus_start(&stack_filter->focus, tables_text(tables, root)),
        .imports.importer = key.root,
        .awaits_start = stack_filter->start.row != NULL,
    };
    for (; key.recorded; key.recorded = tables->stacks.items[key.recorded].parent) {
        const struct partial_stack *known = map_find(&stack_filter->memo, &key);
        if (known) {
            stack = *known;
            break;
        }
        vector_push(&stack_filter->pending, key.recorded);
    }
    while (stack_filter->pending.count) {
        key.recorded = stack_filter->pending.items[--stack_filter->pending.count];
        add_frame(stack_filter, &stack, tables->stacks.items[key.recorded].frame, hide_plumbing);
        *(struct partial_stack *)map_insert(&stack_filter->memo, &key, NULL) = stack;
    }
    struct filtered_stack result = stack.filtered;
    if (result.stack == key.root && focus_takes_empty(&stack_filter->focus))
        result.focus = FOCUS_INSIDE;
    if (stack.awaits_start)
        result.focus = FOCUS_OUTSIDE;
    if (result.site && result.site != result.stack) {
        result.stack = result.site;
        result.hides_leaf = true;
    }
    return result;
}

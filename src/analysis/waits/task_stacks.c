#include "analysis/waits/task_stacks.h"

#include "analysis/waits/task_kinds.h"
#include "base/scope.h"

struct task_key {
    stack_id stack;
    function_id coroutine;
    u32 has_greenlets;
};

static struct task_key key_of(const struct task_stacks *stacks, const struct sample *sample)
{
    if (sample->suspended_tasks)
        return (struct task_key){ .stack = sample->stack };
    return (struct task_key){ sample->stack, sample->task,
                              stacks->has_greenlets.items[sample->thread] };
}

// 0 if it is in no task.
static stack_id from_task_on(struct tables *tables, struct task_key key, u32_vector *frames)
{
    tables_stack_frames(tables, key.stack, frames);
    size_t first = key.coroutine ? 0 : task_first_frame(tables, frames, key.has_greenlets);
    while (key.coroutine && first < frames->count &&
           tables->frames.items[frames->items[first]].function != key.coroutine)
        first++;
    stack_id stack = 0;
    for (size_t i = first; i < frames->count; i++)
        stack = tables_add_stack(tables, stack, frames->items[i]);
    return stack || !key.coroutine ? stack : key.stack;
}

static void find_greenlets(struct task_stacks *stacks, const struct recording *recording,
                           sample_type_id type)
{
    const struct tables *tables = &recording->tables;
    vector_resize(&stacks->has_greenlets, recording->threads.count);
    if (!(task_kinds_of(recording) & TASKS_GREENLETS))
        return;
    scoped(memory_free) bool *is_greenlet = alloc_zeroed(tables->stacks.count, sizeof(bool));
    for (size_t id = 1; id < tables->stacks.count; id++) {
        struct stack_row stack = tables->stacks.items[id];
        is_greenlet[id] =
            stack.parent ? is_greenlet[stack.parent] : task_is_greenlet_root(tables, stack.frame);
    }
    // Under asyncio, greenlets only bridge to code that is not `async`.
    scoped(memory_free) bool *has_coroutines = alloc_zeroed(recording->threads.count, sizeof(bool));
    scoped(sample_reader_free) struct sample_reader in = { .recording = recording, .type = type };
    for (struct sample sample; sample_reader_next(&in, &sample);) {
        has_coroutines[sample.thread] |= sample.task;
        bool *known = &stacks->has_greenlets.items[sample.thread];
        *known = (*known || is_greenlet[sample.stack]) && !has_coroutines[sample.thread];
    }
}

static struct error *lacks_tasks(const struct recording *recording, sample_type_id type)
{
    const char *library = recording_language(recording).task_library;
    struct error *err =
        error_new("the recording holds no %s%stasks", library ?: "", library ? " " : "");
    const char *unseen = task_kinds_unseen(recording);
    if (unseen)
        return error_hint(err, "%s", unseen);
    return type || recording_has_waits(recording)
               ? err
               : error_hint(err, "Record with --idle to get those that are suspended too.");
}

struct error *task_stacks_build(struct task_stacks *stacks, struct recording *recording,
                                sample_type_id type)
{
    *stacks = (struct task_stacks){ .cut = map_of(struct task_key, stack_id) };
    find_greenlets(stacks, recording, type);
    bool any = false;
    scoped(vector_release) u32_vector frames = { 0 };
    scoped(sample_reader_free) struct sample_reader in = { .recording = recording, .type = type };
    for (struct sample sample; sample_reader_next(&in, &sample);) {
        bool added;
        struct task_key key = key_of(stacks, &sample);
        stack_id *stack = map_insert(&stacks->cut, &key, &added);
        if (added)
            *stack = from_task_on(&recording->tables, key, &frames);
        any |= *stack || sample.suspended_tasks;
    }
    return any ? NULL : lacks_tasks(recording, type);
}

void task_stacks_free(struct task_stacks *stacks)
{
    map_free(&stacks->cut);
    vector_free(&stacks->has_greenlets);
}

bool task_stacks_cut(const struct task_stacks *stacks, struct sample *sample)
{
    struct task_key key = key_of(stacks, sample);
    const stack_id *stack = map_find(&stacks->cut, &key);
    if (stack && *stack)
        sample->stack = *stack;
    return (stack && *stack) || sample->suspended_tasks;
}

#include "analysis/waits/task_stacks.h"

#include "base/scope.h"

struct task_key {
    stack_id stack;
    function_id task;
};

static stack_id from_task_on(struct tables *tables, struct task_key key, u32_vector *frames)
{
    tables_stack_frames(tables, key.stack, frames);
    size_t first = 0;
    while (first < frames->count && tables->frames.items[frames->items[first]].function != key.task)
        first++;
    stack_id stack = 0;
    for (size_t i = first; i < frames->count; i++)
        stack = tables_add_stack(tables, stack, frames->items[i]);
    return stack ? stack : key.stack;
}

struct error *task_stacks_build(struct map *stacks, struct recording *recording,
                                sample_type_id type)
{
    *stacks = map_of(struct task_key, stack_id);
    bool any_suspended = false;
    scoped(vector_release) u32_vector frames = { 0 };
    scoped(sample_reader_free) struct sample_reader in = { .recording = recording, .type = type };
    for (struct sample sample; sample_reader_next(&in, &sample);) {
        any_suspended |= sample.suspended_tasks > 0;
        if (sample.suspended_tasks || !sample.task)
            continue;
        struct task_key key = { sample.stack, sample.task };
        stack_id *stack = map_insert(stacks, &key, NULL);
        if (!*stack)
            *stack = from_task_on(&recording->tables, key, &frames);
    }
    if (any_suspended || stacks->count)
        return NULL;
    const char *library = recording_language(recording).task_library;
    struct error *err =
        error_new("the recording holds no %s%stasks", library ?: "", library ? " " : "");
    return type || recording_has_waits(recording)
               ? err
               : error_hint(err, "Record with --idle to get those that are suspended too.");
}

bool task_stacks_cut(const struct map *stacks, struct sample *sample)
{
    if (sample->suspended_tasks)
        return true;
    const stack_id *stack = map_find(stacks, &(struct task_key){ sample->stack, sample->task });
    if (stack)
        sample->stack = *stack;
    return stack != NULL;
}

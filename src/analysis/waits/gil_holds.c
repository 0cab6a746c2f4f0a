#include "analysis/waits/gil_holds.h"

#include "base/scope.h"

struct thread_progress {
    u64 woken_ns;     // The end of its last wait of known length.
    size_t last_hold; // One more than the index of the hold that its last sample is in, or 0.
};

// By stack id.
static function_id *innermost_managed_functions(const struct tables *tables)
{
    function_id *functions = alloc_zeroed(tables->stacks.count, sizeof(*functions));
    for (size_t id = 1; id < tables->stacks.count; id++) {
        struct stack_row stack = tables->stacks.items[id];
        functions[id] = tables_frame_function(tables, stack.frame).kind == FUNCTION_MANAGED
                            ? tables->frames.items[stack.frame].function
                            : functions[stack.parent];
    }
    return functions;
}

// A tick weighs the CPU time since the one before, but says nothing of the time before a wait.
static struct gil_hold extent_of(const struct sample *sample, const struct thread_progress *thread)
{
    u64 time_ns = sample->time_ns;
    if (sample->state != STATE_ON_CPU)
        return (struct gil_hold){ .start_ns = time_ns, .end_ns = time_ns + sample->weight };
    u64 start_ns = max_u64(time_ns - min_u64(time_ns, sample->weight), thread->woken_ns);
    return (struct gil_hold){ .start_ns = min_u64(start_ns, time_ns), .end_ns = time_ns };
}

static void add_hold(gil_hold_list *list, struct thread_progress *thread, struct gil_hold hold,
                     u64 period_ns)
{
    struct gil_hold *last = thread->last_hold ? &list->items[thread->last_hold - 1] : NULL;
    if (last && last->function == hold.function && hold.start_ns <= last->end_ns + period_ns / 2) {
        last->end_ns = max_u64(last->end_ns, hold.end_ns);
        return;
    }
    vector_push(list, hold);
    thread->last_hold = list->count;
}

static int compare_holds(const void *left, const void *right)
{
    const struct gil_hold *a = left, *b = right;
    int order = compare_u64(a->process, b->process);
    order = order ? order : compare_u64(a->start_ns, b->start_ns);
    order = order ? order : compare_u64(a->end_ns, b->end_ns);
    return order ? order : compare_u64(a->thread, b->thread);
}

// A hold's end was seen and its start mostly inferred, so the start gives way.
static void put_in_order(gil_hold_list *list)
{
    vector_sort(list, compare_holds);
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        struct gil_hold hold = list->items[i];
        if (kept && list->items[kept - 1].process == hold.process)
            hold.start_ns = max_u64(hold.start_ns, list->items[kept - 1].end_ns);
        if (hold.start_ns < hold.end_ns)
            list->items[kept++] = hold;
    }
    list->count = kept;
}

void gil_holds_build(struct gil_holds *holds, const struct recording *recording)
{
    *holds = (struct gil_holds){ 0 };
    if (!recording_has_waits(recording))
        return;
    u64 period_ns = recording_period_ns(recording);
    scoped(memory_free) function_id *functions = innermost_managed_functions(&recording->tables);
    scoped(memory_free) struct thread_progress *threads =
        alloc_zeroed(recording->threads.count, sizeof(*threads));

    scoped(sample_reader_free) struct sample_reader in = { .recording = recording };
    for (struct sample sample; sample_reader_next(&in, &sample);) {
        if (sample.suspended_tasks)
            continue;
        struct thread_progress *thread = &threads[sample.thread];
        struct gil_hold hold = extent_of(&sample, thread);
        hold.process = recording->threads.items[sample.thread].process;
        if (sample.state != STATE_ON_CPU && sample.weight > period_ns)
            thread->woken_ns = hold.end_ns;

        if (sample.gil == GIL_THIS_THREAD) {
            hold.thread = sample.thread;
            hold.function = functions[sample.stack];
            add_hold(&holds->held, thread, hold, period_ns);
            continue;
        }
        thread->last_hold = 0;
        // A wait that starts with the GIL free says nothing of what happens to it next.
        if (sample.gil == GIL_NOBODY && sample.state == STATE_ON_CPU)
            vector_push(&holds->unheld, hold);
    }
    put_in_order(&holds->held);
    put_in_order(&holds->unheld);
}

void gil_holds_free(struct gil_holds *holds)
{
    vector_free(&holds->held);
    vector_free(&holds->unheld);
}

struct gil_hold_reader gil_holds_during(const gil_hold_list *list, process_id process, u64 from_ns,
                                        u64 to_ns)
{
    size_t low = 0, high = list->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct gil_hold *hold = &list->items[middle];
        if (hold->process < process || (hold->process == process && hold->end_ns <= from_ns))
            low = middle + 1;
        else
            high = middle;
    }
    return (struct gil_hold_reader){ list, low, process, from_ns, to_ns };
}

bool gil_hold_next(struct gil_hold_reader *in, struct gil_hold *out)
{
    if (in->next == in->list->count)
        return false;
    *out = in->list->items[in->next++];
    out->start_ns = max_u64(out->start_ns, in->from_ns);
    out->end_ns = min_u64(out->end_ns, in->to_ns);
    return out->process == in->process && out->start_ns < out->end_ns;
}

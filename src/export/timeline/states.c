#include "export/timeline/states.h"

#include "base/scope.h"

struct lane {
    struct span_clock clock;
    size_t last_run;
};

static void add_sample(struct states *states, struct lane *lane, const struct sample *sample)
{
    struct span span =
        span_place(&lane->clock, sample->time_ns, sample->weight, sample->state == STATE_ON_CPU);
    struct state_run run = {
        span.start_us,      span.end_us, sample->thread, sample->waker, (u8)sample_activity(sample),
        sample->waker_kind,
    };
    struct state_run *last = span.follows ? &states->runs.items[lane->last_run] : NULL;
    if (last && last->activity == run.activity && last->waker == run.waker &&
        last->waker_kind == run.waker_kind) {
        last->end_us = run.end_us;
        return;
    }
    lane->last_run = states->runs.count;
    vector_push(&states->runs, run);
}

static int compare_runs(const void *left, const void *right)
{
    const struct state_run *a = left, *b = right;
    int order = compare_u64(a->thread, b->thread);
    return order ? order : compare_u64(a->start_us, b->start_us);
}

void states_build(struct states *states, const struct profile *profile)
{
    const struct recording *recording = profile->recording;
    *states = (struct states){ .profile = profile };
    vector_resize(&states->first_runs, recording->threads.count + 1);
    if (!recording_has_waits(recording) || profile->selection.tasks_only)
        return;
    gil_holds_build(&states->holds, recording);

    scoped(memory_free) struct lane *lanes = alloc_zeroed(recording->threads.count, sizeof(*lanes));
    for (size_t i = 0; i < recording->threads.count; i++)
        lanes[i].clock = span_clock_of_time(profile);
    scoped(sample_reader_free) struct sample_reader in = { .recording = recording };
    for (struct sample sample; sample_reader_next(&in, &sample);) {
        if (!sample.suspended_tasks && profile->thread_selected[sample.thread] &&
            selection_cut_to_time(&profile->selection, &sample))
            add_sample(states, &lanes[sample.thread], &sample);
    }
    vector_sort(&states->runs, compare_runs);
    for (size_t i = 0; i < states->runs.count; i++)
        states->first_runs.items[states->runs.items[i].thread + 1]++;
    for (size_t i = 1; i < states->first_runs.count; i++)
        states->first_runs.items[i] += states->first_runs.items[i - 1];
}

void states_free(struct states *states)
{
    vector_free(&states->runs);
    vector_free(&states->first_runs);
    gil_holds_free(&states->holds);
}

const struct state_run *states_of_thread(const struct states *states, thread_id thread,
                                         size_t *count)
{
    const u64 *first = &states->first_runs.items[thread];
    *count = first[1] - first[0];
    return *count ? &states->runs.items[*first] : NULL;
}

struct gil_hold_reader states_read_holds(const struct gil_holds *holds,
                                         const struct profile *profile, process_id process)
{
    const struct selection *selection = &profile->selection;
    return gil_holds_during(&holds->held, process, selection->from_ns, selection_end_ns(selection));
}

bool states_has_holds(const struct states *states, process_id process)
{
    struct gil_hold_reader in = states_read_holds(&states->holds, states->profile, process);
    return gil_hold_next(&in, &(struct gil_hold){ 0 });
}

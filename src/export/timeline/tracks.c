#include "export/timeline/tracks.h"

#include "base/scope.h"

enum { FIRST_STAND_IN = 5000001 }; // Linux's PID_MAX_LIMIT is 4,194,304.

// Processes and threads draw on one set of numbers, as they do in the kernel.
struct numbers {
    struct map holders; // Real number -> how many have asked for it.
    u32 stand_ins;
};

struct process_total {
    process_id process;
    u64 samples;
    bool is_shown;
    struct track_id pid;
    bool has_main;
};

typedef vector(struct process_total) process_totals;

static struct track_id claim(struct numbers *numbers, u32 real)
{
    u32 *holders = map_insert(&numbers->holders, &real, NULL);
    // Perfetto keeps 0 for the idle task, and no real number may meet a stand-in.
    if (!*holders && (!real || real >= FIRST_STAND_IN))
        *holders = 1;
    u32 repeat = (*holders)++;
    return (struct track_id){ real, repeat ? FIRST_STAND_IN + numbers->stand_ins++ : real, repeat };
}

static int busiest_process_first(const void *a, const void *b)
{
    const struct process_total *left = a, *right = b;
    int order = compare_u64(right->samples, left->samples);
    return order ? order : compare_u64(left->process, right->process);
}

static int by_process_id(const void *a, const void *b)
{
    return compare_u64(((const struct process_total *)a)->process,
                       ((const struct process_total *)b)->process);
}

static int busiest_track_first(const void *a, const void *b)
{
    const struct track *left = a, *right = b;
    int order = compare_u64(right->samples, left->samples);
    return order ? order : compare_u64(left->thread, right->thread);
}

static int in_shown_order(const void *a, const void *b)
{
    const struct track *left = a, *right = b;
    if (left->process != right->process)
        return compare_u64(left->process, right->process);
    if (left->is_main != right->is_main)
        return left->is_main ? -1 : 1;
    return compare_u64(left->thread, right->thread);
}

static void choose_threads(struct tracks *tracks, process_totals *processes, const bool *is_shown)
{
    const struct profile *profile = tracks->profile;
    const struct recording *recording = profile->recording;
    vector_resize(processes, recording->processes.count);
    for (process_id id = 0; id < processes->count; id++)
        processes->items[id] =
            (struct process_total){ .process = id, .is_shown = is_shown && is_shown[id] };

    scoped(memory_free) struct track *all = alloc_zeroed(recording->threads.count, sizeof(*all));
    for (size_t i = 0; i < profile->totals.count; i++) {
        const struct stack_total *total = &profile->totals.items[i];
        all[total->thread].samples += total->samples;
        all[total->thread].weight += total->weight;
        processes->items[recording->threads.items[total->thread].process].samples += total->samples;
    }
    for (thread_id id = 1; id < recording->threads.count; id++)
        processes->items[recording->threads.items[id].process].is_shown |=
            !track_is_empty(&all[id]) || profile_thread_has_zones(profile, id);
    for (thread_id id = 1; id < recording->threads.count; id++) {
        const struct thread_row *thread = &recording->threads.items[id];
        all[id].thread = id;
        all[id].process = thread->process;
        all[id].is_main = thread->tid == recording->processes.items[thread->process].pid;
        if (!track_is_empty(&all[id]) || profile_thread_has_zones(profile, id) ||
            (all[id].is_main && profile->thread_selected[id] &&
             processes->items[thread->process].is_shown))
            vector_push(&tracks->list, all[id]);
    }
}

static void give_ids(struct tracks *tracks, process_totals *processes)
{
    const struct recording *recording = tracks->profile->recording;
    struct numbers numbers = { .holders = map_of(u32, u32) };

    vector_sort(processes, busiest_process_first);
    for (size_t i = 0; i < processes->count; i++) {
        struct process_total *total = &processes->items[i];
        if (total->is_shown)
            total->pid = claim(&numbers, recording->processes.items[total->process].pid);
    }
    vector_sort(processes, by_process_id);

    vector_sort(&tracks->list, busiest_track_first);
    for (size_t i = 0; i < tracks->list.count; i++) {
        struct track *track = &tracks->list.items[i];
        struct process_total *process = &processes->items[track->process];
        track->is_main &= !process->has_main;
        process->has_main |= track->is_main;
        track->pid = process->pid;
        track->tid = track->is_main ? process->pid
                                    : claim(&numbers, recording->threads.items[track->thread].tid);
    }
    map_free(&numbers.holders);
}

void tracks_build(struct tracks *tracks, const struct profile *profile)
{
    tracks_build_with(tracks, profile, NULL);
}

void tracks_build_with(struct tracks *tracks, const struct profile *profile, const bool *is_shown)
{
    *tracks = (struct tracks){ .profile = profile };
    scoped(vector_release) process_totals processes = { 0 };
    choose_threads(tracks, &processes, is_shown);
    give_ids(tracks, &processes);

    vector_sort(&tracks->list, in_shown_order);
    vector_resize(&tracks->by_thread_id, profile->recording->threads.count);
    for (u32 i = 0; i < tracks->list.count; i++) {
        struct track *track = &tracks->list.items[i];
        track->starts_process = !i || track[-1].process != track->process;
        tracks->by_thread_id.items[track->thread] = i;
    }
}

void tracks_free(struct tracks *tracks)
{
    vector_free(&tracks->list);
    vector_free(&tracks->by_thread_id);
}

const char *tracks_process_title(const struct tracks *tracks, const struct track *track,
                                 struct buffer *scratch)
{
    scratch->count = 0;
    buffer_add_text(scratch, profile_process_name(tracks->profile, track->process));
    if (track->pid.repeat)
        buffer_printf(scratch, " (pid %u)", track->pid.real);
    return buffer_text(scratch);
}

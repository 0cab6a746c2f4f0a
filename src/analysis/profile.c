#include "analysis/profile.h"

#include <stdio.h>

#include "analysis/measure.h"
#include "analysis/pasted.h"
#include "analysis/stack_filter.h"
#include "base/scope.h"
#include "base/text.h"

struct shown_key {
    thread_id thread;
    stack_id recorded;
};

struct shown {
    struct filtered_stack filtered;
    u32 total; // Index into the profile's totals.
};

const char *profile_process_name(const struct profile *profile, process_id process)
{
    const struct process_row *row = &profile->recording->processes.items[process];
    const char *name = text_base_name(tables_text(profile->tables, row->program));
    if (*name)
        return name;
    return text_equal(tables_text(profile->tables, row->runtime), "kernel") ? "kernel" : "unknown";
}

const char *profile_thread_name(const struct profile *profile, thread_id thread)
{
    const struct thread_row *row = &profile->recording->threads.items[thread];
    return row->name ? tables_text(profile->tables, row->name)
                     : profile_process_name(profile, row->process);
}

static void find_namesakes(struct profile *profile)
{
    const struct recording *recording = profile->recording;
    profile->thread_has_namesake = alloc_zeroed(recording->threads.count, sizeof(bool));
    scoped(map_free) struct map firsts = map_of(u64, thread_id);
    for (u32 round = 0; round < 2; round++) {
        for (thread_id id = 1; id < recording->threads.count; id++) {
            u64 name = text_hash(profile_thread_name(profile, id));
            thread_id *first = map_insert(&firsts, &name, NULL);
            *first = *first ?: id;
            profile->thread_has_namesake[*first] |=
                recording->threads.items[id].tid != recording->threads.items[*first].tid;
            profile->thread_has_namesake[id] = profile->thread_has_namesake[*first];
        }
    }
}

void profile_thread_label(const struct profile *profile, thread_id thread, struct buffer *out)
{
    buffer_add_text(out, profile_thread_name(profile, thread));
    if (profile->thread_has_namesake[thread])
        buffer_printf(out, " (tid %u)", profile->recording->threads.items[thread].tid);
}

const struct origins *profile_origins(const struct profile *profile)
{
    if (!profile->origins->by_function.count)
        origins_build(profile->origins, profile->recording, profile->selection.own_paths);
    return profile->origins;
}

// Of the marks, own code keeps those that say that frames are missing.
bool profile_shows_as_own(const struct profile *profile, function_id id)
{
    struct function_row function = profile->tables->functions.items[id];
    if (function.kind == FUNCTION_MARK)
        return !text_equal(tables_text(profile->tables, function.name), "[garbage collection]");
    return profile_origin(profile, id) == ORIGIN_OWN;
}

struct unix_span profile_unix_span(const struct profile *profile)
{
    const struct recording *recording = profile->recording;
    u64 to_ns = selection_end_ns(&profile->selection);
    u64 end_ns = min_u64(to_ns, recording->duration_ns);
    u64 start_ns = min_u64(profile->selection.from_ns, end_ns);
    return (struct unix_span){ recording->start_unix_ns + start_ns,
                               recording->start_unix_ns + end_ns };
}

static bool thread_matches(const struct profile *profile, thread_id id)
{
    const struct selection *selection = &profile->selection;
    const struct thread_row *thread = &profile->recording->threads.items[id];
    if (selection->pid &&
        profile->recording->processes.items[thread->process].pid != selection->pid)
        return false;
    if (!selection->thread)
        return true;
    char tid[16];
    snprintf(tid, sizeof(tid), "%u", thread->tid);
    const char *name = profile_thread_name(profile, id);
    u64 number;
    return text_equal(selection->thread, tid) || pasted_is(selection->thread, name) ||
           (pasted_is_with_number(selection->thread, name, " (tid ", ")", &number) &&
            number == thread->tid);
}

static struct error *select_threads(struct profile *profile)
{
    const struct recording *recording = profile->recording;
    const struct selection *selection = &profile->selection;
    profile->thread_selected = alloc_zeroed(recording->threads.count, sizeof(bool));
    bool any = false;
    for (size_t i = 1; i < recording->threads.count; i++) {
        profile->thread_selected[i] = thread_matches(profile, (u32)i);
        any |= profile->thread_selected[i];
    }
    if (any || (!selection->thread && !selection->pid))
        return NULL;
    if (!selection->thread)
        return error_hint(error_new("the recording has no process %u", selection->pid),
                          "\"stackline info\" lists its processes.");
    return error_hint(error_new("the recording has no thread \"%s\"%s", selection->thread,
                                selection->pid ? " in that process" : ""),
                      "\"stackline report --by thread\" lists its threads.");
}

static struct error *settle_selection(struct profile *profile)
{
    struct selection *selection = &profile->selection;
    struct error *err = measure_settle(profile);
    if (!err)
        err = zone_filter_init(&profile->zone_filter, profile->recording, selection->zone,
                               selection->labels);
    if (err)
        return err;
    if (selection->start_at && selection->root == ROOT_EXE && !selection->root_is_given)
        selection->root = ROOT_NONE;
    selection->tasks_only |= selection->measure == MEASURE_TASK;
    return selection->tasks_only
               ? task_stacks_build(&profile->task_stacks, profile->recording, profile->type)
               : NULL;
}

static bool is_measured(enum measure measure, const struct sample *sample)
{
    if (sample->suspended_tasks)
        return measure == MEASURE_TASK;
    switch (measure) {
    case MEASURE_CPU:
        return sample->state == STATE_ON_CPU;
    case MEASURE_OFF_CPU:
        return sample->state != STATE_ON_CPU;
    case MEASURE_GIL_WAIT:
        return sample->gil == GIL_AWAITED;
    default:
        return true;
    }
}

struct heap_scope selection_heap_scope(const struct selection *selection)
{
    return (struct heap_scope){ selection->pid, selection->from || selection->from_ns,
                                selection->from_ns, selection->to_ns };
}

static bool next_recorded(struct profile_reader *in, struct sample *out)
{
    const sample_vector *held = &in->profile->heap.blocks;
    if (!heap_measure_is_held(profile_heap_measure(in->profile)))
        return sample_reader_next(&in->samples, out);
    if (in->next_held == held->count)
        return false;
    *out = held->items[in->next_held++];
    out->type = in->profile->type;
    return true;
}

static bool select_sample(struct profile_reader *in, struct sample *sample)
{
    const struct profile *profile = in->profile;
    const struct selection *selection = &profile->selection;
    if (!profile->thread_selected[sample->thread] || !is_measured(selection->measure, sample))
        return false;
    if (selection->tasks_only && !task_stacks_cut(&profile->task_stacks, sample))
        return false;
    if (in->probes && !zone_lookup_sample(&in->probe, sample))
        return false;
    return selection_cut_to_time(selection, sample);
}

// What only the first pass over the samples needs.
struct first_pass {
    struct stack_filter stack_filter;
    struct map total_indexes;
    struct map threads_by_root;
    vector(bool) thread_is_counted;
};

static void first_pass_free(struct first_pass *pass)
{
    stack_filter_free(&pass->stack_filter);
    map_free(&pass->total_indexes);
    map_free(&pass->threads_by_root);
    vector_free(&pass->thread_is_counted);
}

static thread_id counted_as(struct profile *profile, struct first_pass *pass, thread_id thread)
{
    thread_id *known = &profile->counted_as[thread];
    if (*known)
        return *known;
    if (!profile->selection.merges_threads)
        return *known = thread;
    stack_id root = stack_filter_root(&pass->stack_filter, thread);
    thread_id *first = map_insert(&pass->threads_by_root, &root, NULL);
    if (!*first)
        *first = thread;
    return *known = *first;
}

static const struct shown *show_stack(struct profile *profile, struct first_pass *pass,
                                      const struct sample *sample)
{
    bool added;
    struct shown_key key = { counted_as(profile, pass, sample->thread), sample->stack };
    struct shown *shown = map_insert(&profile->shown, &key, &added);
    if (!added)
        return shown;
    shown->filtered = stack_filter_apply(&pass->stack_filter, sample->thread, sample->stack);
    if (shown->filtered.focus != FOCUS_INSIDE)
        return shown;

    key.recorded = shown->filtered.stack;
    u32 *index = map_insert(&pass->total_indexes, &key, &added);
    if (added) {
        *index = (u32)profile->totals.count;
        vector_push(&profile->totals, (struct stack_total){ key.thread, key.recorded, 0, 0, 0 });
    }
    shown->total = *index;
    return shown;
}

static void count_sample(struct profile *profile, const struct shown *shown,
                         const struct sample *sample)
{
    struct profile_counts *counts = &profile->counts;
    profile->first_ns = counts->samples || counts->weight
                            ? min_u64(profile->first_ns, sample->time_ns)
                            : sample->time_ns;
    profile->last_ns = max_u64(profile->last_ns, sample->time_ns);
    counts->weight += sample->weight;
    counts->suspended_weight += sample->suspended_tasks ? sample->weight : 0;
    if (!sample->type)
        counts->by_activity_ns[sample_activity(sample)] += sample->weight;
    u64 count = 1;
    bool was_taken = !unattributed_add(&counts->unattributed, profile->recording, sample, &count);
    profile->totals.items[shown->total].samples += count;
    profile->totals.items[shown->total].weight += sample->weight;
    profile->totals.items[shown->total].variance += sample->variance;
    counts->variance += sample->variance;
    if (!was_taken)
        return;

    counts->samples++;
    if (sample->state == STATE_ON_CPU || sample->suspended_tasks) {
        counts->sampled_weight += sample->weight;
        counts->sampled_squares += (double)sample->weight * (double)sample->weight;
    }
    counts->by_end[sample->end]++;
    counts->by_status[stack_end_status(sample->end)]++;
    counts->lost_symbols += shown->filtered.lost_symbols;
}

static u32 count_threads(const struct profile *profile, const bool *is_counted)
{
    scoped(map_free) struct map tids = map_of(u32, bool);
    for (size_t i = 0; i < profile->recording->threads.count; i++) {
        if (is_counted[i])
            map_insert(&tids, &profile->recording->threads.items[i].tid, NULL);
    }
    return (u32)tids.count;
}

struct error *profile_open(struct profile *profile, struct recording *recording,
                           const struct selection *selection)
{
    *profile = (struct profile){
        .recording = recording,
        .tables = &recording->tables,
        .selection = *selection,
        .origins = alloc_new(struct origins),
        .counted_as = alloc_zeroed(recording->threads.count, sizeof(thread_id)),
        .shown = map_of(struct shown_key, struct shown),
    };

    scoped(first_pass_free) struct first_pass pass = {
        .total_indexes = map_of(struct shown_key, u32),
        .threads_by_root = map_of(stack_id, thread_id),
    };
    vector_resize(&pass.thread_is_counted, recording->threads.count);
    profile_identify(profile);
    find_namesakes(profile);
    struct error *err = settle_selection(profile);
    if (!err)
        err = select_threads(profile);
    if (!err)
        err = stack_filter_init(&pass.stack_filter, profile);
    if (err)
        return err;
    if (profile_heap_measure(profile))
        held_heap_find(&profile->heap, recording, selection_heap_scope(selection),
                       profile_heap_measure(profile));

    scoped(profile_reader_free) struct profile_reader in = profile_read(profile);
    for (struct sample sample; next_recorded(&in, &sample);) {
        if (!select_sample(&in, &sample))
            continue;
        const struct shown *shown = show_stack(profile, &pass, &sample);
        if (shown->filtered.focus != FOCUS_INSIDE)
            continue;
        count_sample(profile, shown, &sample);
        pass.thread_is_counted.items[sample.thread] = true;
    }
    profile->counts.threads = count_threads(profile, pass.thread_is_counted.items);
    profile->counts.undecodable_chunks = in.samples.undecodable_chunks;
    return NULL;
}

struct error *profile_open_as(struct profile *profile, const struct profile *like,
                              enum measure measure)
{
    struct selection selection = like->selection;
    selection.measure = measure;
    return profile_open(profile, like->recording, &selection);
}

struct error *profile_open_type(struct profile *profile, const struct profile *like,
                                sample_type_id type)
{
    struct selection selection = like->selection;
    selection.measure = MEASURE_TYPED;
    selection.type_name = tables_text(like->tables, like->recording->sample_types.items[type].name);
    return profile_open(profile, like->recording, &selection);
}

void profile_close(struct profile *profile)
{
    vector_free(&profile->totals);
    held_heap_free(&profile->heap);
    identities_free(&profile->identities);
    if (profile->origins)
        origins_free(profile->origins);
    free(take(profile->origins));
    zone_filter_free(&profile->zone_filter);
    task_stacks_free(&profile->task_stacks);
    map_free(&profile->shown);
    free(take(profile->thread_selected));
    free(take(profile->thread_has_namesake));
    free(take(profile->counted_as));
}

struct profile_reader profile_read(const struct profile *profile)
{
    return (struct profile_reader){
        .profile = profile,
        .samples = { .recording = profile->recording, .type = profile->type },
        .probes = zone_filter_is_set(&profile->zone_filter),
        .probe = { .recording = profile->recording, .filter = &profile->zone_filter },
    };
}

struct profile_reader profile_read_labelled(const struct profile *profile)
{
    struct profile_reader in = profile_read(profile);
    in.probes |= zones_any(&profile->recording->zones);
    return in;
}

struct label_list profile_reader_labels(struct profile_reader *in)
{
    return zone_lookup_labels(&in->probe);
}

bool profile_reader_next(struct profile_reader *in, struct sample *out)
{
    while (next_recorded(in, out)) {
        if (!select_sample(in, out))
            continue;
        struct shown_key key = { in->profile->counted_as[out->thread], out->stack };
        const struct shown *shown = map_find(&in->profile->shown, &key);
        if (shown && shown->filtered.focus == FOCUS_INSIDE) {
            in->count = 1;
            unattributed_add(&in->unattributed, in->profile->recording, out, &in->count);
            in->recorded = out->stack;
            out->stack = shown->filtered.stack;
            if (shown->filtered.hides_leaf)
                out->elf_addr = 0;
            return true;
        }
    }
    return false;
}

void profile_reader_free(struct profile_reader *in)
{
    sample_reader_free(&in->samples);
    zone_lookup_free(&in->probe);
}

#include "analysis/live_totals.h"

#include <string.h>

#include "analysis/imports.h"
#include "analysis/measure.h"
#include "analysis/stack_filter.h"
#include "base/scope.h"

struct weight_key {
    thread_id thread;
    stack_id stack;
};

void live_totals_open(struct live_totals *live_totals, int fd, const struct selection *selection)
{
    *live_totals = (struct live_totals){
        .view = { .key = RANK_BY_FUNCTION, .frames = selection->frames },
        .weights = { map_of(struct weight_key, u64), map_of(struct weight_key, u64) },
        .row_indexes = map_of(u32[3], u32),
    };
    tail_reader_open(&live_totals->tail_reader, fd);
    struct recording *recording = live_totals->tail_reader.recording;
    live_totals->profile = (struct profile){ .recording = recording,
                                             .tables = &recording->tables,
                                             .selection = *selection,
                                             .unit = UNIT_NANOSECONDS };
    vector_resize(&live_totals->rows, 1);
    vector_resize(&live_totals->threads, 1);
    vector_resize(&live_totals->stacks, 1);
}

void live_totals_close(struct live_totals *live_totals)
{
    tail_reader_close(&live_totals->tail_reader);
    vector_free(&live_totals->view.callees);
    vector_free(&live_totals->rows);
    vector_free(&live_totals->threads);
    map_free(&live_totals->weights[LIVE_TOTALS_RECENT]);
    map_free(&live_totals->weights[LIVE_TOTALS_ALL]);
    interner_free(&live_totals->labels);
    identities_free(&live_totals->profile.identities);
    vector_free(&live_totals->first_functions);
    map_free(&live_totals->row_indexes);
    vector_free(&live_totals->frame_rows[0]);
    vector_free(&live_totals->frame_rows[1]);
    vector_free(&live_totals->stacks);
    vector_free(&live_totals->path);
    heap_follower_free(&live_totals->heap);
    held_heap_free(&live_totals->profile.heap);
    allocation_sites_free(&live_totals->sites);
}

static void name_row(struct live_totals *live_totals, struct live_totals_row *row)
{
    const struct profile *profile = &live_totals->profile;
    scoped(buffer_free) struct buffer label = { 0 };
    if (row->is_line)
        profile_line_label(profile, row->frame, &label);
    else
        profile_function_label(profile, profile->tables->frames.items[row->frame].function, &label);
    row->name = interner_add_text(&live_totals->labels, buffer_text(&label));
}

static u32 row_of(struct live_totals *live_totals, frame_id id)
{
    bool by_line = live_totals->view.key == RANK_BY_LINE;
    u32_vector *known = &live_totals->frame_rows[by_line];
    if (id >= known->count)
        vector_resize(known, live_totals->profile.tables->frames.count);
    if (known->items[id])
        return known->items[id];

    struct frame_row frame = live_totals->profile.tables->frames.items[id];
    bool is_line = by_line && frame.file && frame.line;
    u32 key[] = { live_totals->first_functions.items[frame.function], is_line ? frame.file : 0,
                  is_line ? frame.line : 0 };
    u32 *row = map_insert(&live_totals->row_indexes, key, NULL);
    if (!*row) {
        *row = (u32)live_totals->rows.count;
        vector_push(&live_totals->rows, (struct live_totals_row){ 0 });
    }
    live_totals->rows.items[*row].frame = id;
    live_totals->rows.items[*row].is_line = is_line;
    name_row(live_totals, &live_totals->rows.items[*row]);
    return known->items[id] = *row;
}

static stack_id cut_at_site(struct live_totals *live_totals, stack_id stack, bool has_managed)
{
    const struct tables *tables = live_totals->profile.tables;
    if (!live_totals->heap.measure || live_totals->view.frames != FRAMES_MIXED)
        return stack;
    for (stack_id at = stack; at; at = tables->stacks.items[at].parent) {
        frame_id frame = tables->stacks.items[at].frame;
        if (!stack_filter_hides(tables, FRAMES_MIXED, has_managed,
                                tables_frame_function(tables, frame)) &&
            allocation_sites_has(&live_totals->sites, tables, frame, has_managed))
            return at;
    }
    return stack;
}

// Leaves in `path` the frames that are shown, innermost first.
static void find_shown_frames(struct live_totals *live_totals, stack_id stack, bool has_managed)
{
    struct tables *tables = &live_totals->tail_reader.recording->tables;
    u32_vector *frames = &live_totals->path;
    frames->count = 0;
    bool imports = false;
    for (; stack; stack = tables->stacks.items[stack].parent) {
        frame_id frame = tables->stacks.items[stack].frame;
        struct function_row function = tables_frame_function(tables, frame);
        if (!stack_filter_hides(tables, live_totals->view.frames, has_managed, function))
            vector_push(frames, frame);
        imports = imports || language_is_importer(tables, function);
    }
    if (!imports || live_totals->view.frames == FRAMES_ALL)
        return;
    struct import_state state = { 0 };
    while (frames->count) {
        frame_id frame = frames->items[--frames->count];
        stack =
            imports_add_frame(&state, tables, stack, frame,
                              language_is_importer(tables, tables_frame_function(tables, frame)));
    }
    for (; stack; stack = tables->stacks.items[stack].parent)
        vector_push(frames, tables->stacks.items[stack].frame);
}

// Makes `path` the rows of a stack, innermost first, with direct recursion folded.
static void trace_path(struct live_totals *live_totals, stack_id stack)
{
    const struct tables *tables = live_totals->profile.tables;
    const struct stack_row *stacks = tables->stacks.items;
    bool has_managed = false;
    for (stack_id at = stack; at && !has_managed; at = stacks[at].parent)
        has_managed = tables_frame_function(tables, stacks[at].frame).kind == FUNCTION_MANAGED;

    find_shown_frames(live_totals, cut_at_site(live_totals, stack, has_managed), has_managed);
    u32 *path = live_totals->path.items;
    size_t count = 0;
    for (size_t i = 0; i < live_totals->path.count; i++) {
        u32 row = row_of(live_totals, path[i]);
        if (!count || path[count - 1] != row)
            path[count++] = row;
    }
    live_totals->path.count = count;
    if (!live_totals->path.count)
        vector_push(&live_totals->path, 0);
}

// Only the innermost call counts, so that the callers add up to the callee.
static void add_to_caller(struct live_totals *live_totals, enum live_totals_period period,
                          u64 weight)
{
    const u32_vector *path = &live_totals->path, *callees = &live_totals->view.callees;
    size_t first = 0;
    while (first < path->count && path->items[first] != callees->items[0])
        first++;
    size_t end = first + callees->count;
    if (end > path->count ||
        memcmp(path->items + first, callees->items, callees->count * sizeof(u32)) != 0)
        return;
    struct live_totals_row *row =
        &live_totals->rows.items[end < path->count ? path->items[end] : 0];
    row->total_weight[period] += weight;
    row->own_weight[period] += first ? 0 : weight;
}

static void add_to_path(struct live_totals *live_totals, enum live_totals_period period, u64 weight)
{
    live_totals->visits++;
    live_totals->rows.items[live_totals->path.items[0]].own_weight[period] += weight;
    for (size_t i = 0; i < live_totals->path.count; i++) {
        struct live_totals_row *row = &live_totals->rows.items[live_totals->path.items[i]];
        row->total_weight[period] += row->last_visit == live_totals->visits ? 0 : weight;
        row->last_visit = live_totals->visits;
    }
}

static void add_to_rows(struct live_totals *live_totals, enum live_totals_period period,
                        const struct map *weights)
{
    for (struct map_entry entry = { 0 }; map_next(weights, &entry);) {
        const struct weight_key *key = entry.key;
        if (live_totals->view.thread && key->thread != live_totals->view.thread)
            continue;
        trace_path(live_totals, key->stack);
        (live_totals->view.callees.count ? add_to_caller : add_to_path)(live_totals, period,
                                                                        *(u64 *)entry.value);
    }
}

static void clear_rows(struct live_totals *live_totals, enum live_totals_period period)
{
    for (size_t i = 0; i < live_totals->rows.count; i++)
        live_totals->rows.items[i].own_weight[period] =
            live_totals->rows.items[i].total_weight[period] = 0;
}

static void clear_period(struct live_totals *live_totals, enum live_totals_period period)
{
    clear_rows(live_totals, period);
    for (size_t i = 0; i < live_totals->threads.count; i++) {
        struct live_totals_thread *thread = &live_totals->threads.items[i];
        thread->cpu_ns[period] = thread->gil_ns[period] = thread->gil_wait_ns[period] = 0;
        if (period == LIVE_TOTALS_ALL)
            thread->samples = 0;
    }
    map_free(&live_totals->weights[period]);
    live_totals->span_ns[period] = 0;
}

void live_totals_recount(struct live_totals *live_totals)
{
    for (enum live_totals_period period = 0; period < LIVE_TOTALS_PERIOD_COUNT; period++) {
        clear_rows(live_totals, period);
        add_to_rows(live_totals, period, &live_totals->weights[period]);
    }
}

void live_totals_reset(struct live_totals *live_totals)
{
    clear_period(live_totals, LIVE_TOTALS_RECENT);
    clear_period(live_totals, LIVE_TOTALS_ALL);
    live_totals->reset_ns = live_totals->profile.recording->duration_ns;
    heap_follower_restart(&live_totals->heap);
}

static void add_to_thread(struct live_totals_thread *thread, enum live_totals_period period,
                          const struct sample *sample, u64 weight)
{
    bool on_cpu = sample->state == STATE_ON_CPU;
    thread->cpu_ns[period] += on_cpu ? weight : 0;
    thread->gil_ns[period] += on_cpu && sample->gil == GIL_THIS_THREAD ? weight : 0;
    thread->gil_wait_ns[period] += sample->gil == GIL_AWAITED ? weight : 0;
    thread->samples += period == LIVE_TOTALS_ALL;
}

// A wait arrives when it is over, and may have begun before the period did.
static u64 weight_since(const struct sample *sample, u64 start_ns)
{
    if (sample->state == STATE_ON_CPU || sample->time_ns >= start_ns)
        return sample->weight;
    return sample->weight - min_u64(sample->weight, start_ns - sample->time_ns);
}

static void add_sample(struct live_totals *live_totals, const struct sample *sample,
                       struct map *added)
{
    struct weight_key key = { sample->thread, sample->stack };
    u64 weights[LIVE_TOTALS_PERIOD_COUNT] = {
        [LIVE_TOTALS_RECENT] =
            sample->state == STATE_ON_CPU
                ? sample->weight
                : min_u64(sample->weight, live_totals->span_ns[LIVE_TOTALS_RECENT]),
        [LIVE_TOTALS_ALL] = weight_since(sample, live_totals->reset_ns),
    };
    for (enum live_totals_period period = 0; !sample->type && period < LIVE_TOTALS_PERIOD_COUNT;
         period++) {
        add_to_thread(&live_totals->threads.items[sample->thread], period, sample, weights[period]);
        add_to_thread(&live_totals->threads.items[0], period, sample, weights[period]);
    }
    live_totals->has_gil |= sample->gil != GIL_UNKNOWN && sample->gil != GIL_DISABLED;
    if (!sample->type && live_totals->profile.selection.measure == MEASURE_TYPED)
        return;
    for (enum live_totals_period period = 0; period < LIVE_TOTALS_PERIOD_COUNT; period++)
        *(u64 *)map_insert(&live_totals->weights[period], &key, NULL) += weights[period];
    *(u64 *)map_insert(added, &key, NULL) += weights[LIVE_TOTALS_ALL];

    struct profile_counts *counts = &live_totals->profile.counts;
    counts->weight += sample->weight;
    counts->variance += sample->variance;
    if (!sample->type)
        counts->by_activity_ns[sample_activity(sample)] += sample->weight;
    u64 periods;
    if (unattributed_add(&counts->unattributed, live_totals->profile.recording, sample, &periods))
        return;
    counts->samples++;
    counts->by_end[sample->end]++;
    counts->by_status[stack_end_status(sample->end)]++;
    counts->lost_symbols += live_totals->stacks.items[sample->stack].lost_symbols;
    live_totals->stacks.items[sample->stack].samples++;
}

static void add_samples(struct live_totals *live_totals, sample_type_id type, struct map *added)
{
    scoped(sample_reader_free) struct sample_reader in = { .recording =
                                                               live_totals->profile.recording,
                                                           .type = type };
    for (struct sample sample; sample_reader_next(&in, &sample);) {
        if (!sample.suspended_tasks)
            add_sample(live_totals, &sample, added);
    }
}

static void count_held(struct live_totals *live_totals)
{
    struct profile *profile = &live_totals->profile;
    u64 recent_ns = profile->recording->duration_ns - live_totals->span_ns[LIVE_TOTALS_RECENT];
    struct map *weights = live_totals->weights;
    map_free(&weights[LIVE_TOTALS_RECENT]);
    map_free(&weights[LIVE_TOTALS_ALL]);
    profile->counts.weight = 0;
    profile->counts.variance = 0;
    for (size_t i = 0; i < profile->heap.blocks.count; i++) {
        const struct sample *block = &profile->heap.blocks.items[i];
        struct weight_key key = { block->thread, block->stack };
        *(u64 *)map_insert(&weights[LIVE_TOTALS_ALL], &key, NULL) += block->weight;
        if (block->time_ns >= recent_ns)
            *(u64 *)map_insert(&weights[LIVE_TOTALS_RECENT], &key, NULL) += block->weight;
        profile->counts.weight += block->weight;
        profile->counts.variance += block->variance;
    }
    live_totals_recount(live_totals);
}

// A new function can lengthen the names of others. True if it has also changed which are one.
static bool catch_up_with_functions(struct live_totals *live_totals)
{
    struct profile *profile = &live_totals->profile;
    size_t known = live_totals->first_functions.count, count = profile->tables->functions.count;
    if (known == count)
        return false;
    profile_identify(profile);
    vector_resize(&live_totals->first_functions, count);
    scoped(memory_free) function_id *firsts = alloc_zeroed(count, sizeof(function_id));
    bool changed = false;
    for (function_id id = 1; id < count; id++) {
        function_id *first = &firsts[profile_identity(profile, id).function];
        *first = *first ?: id;
        changed |= id < known && live_totals->first_functions.items[id] != *first;
        live_totals->first_functions.items[id] = *first;
    }
    for (size_t row = 1; row < live_totals->rows.count; row++)
        name_row(live_totals, &live_totals->rows.items[row]);
    return changed;
}

static void catch_up_with_tables(struct live_totals *live_totals)
{
    const struct tables *tables = live_totals->profile.tables;
    size_t first_stack = live_totals->tail_reader.renamed ? 1 : live_totals->stacks.count;
    vector_resize(&live_totals->threads, live_totals->profile.recording->threads.count);
    vector_resize(&live_totals->stacks, tables->stacks.count);
    for (size_t id = first_stack; id < tables->stacks.count; id++) {
        struct stack_row row = tables->stacks.items[id];
        struct live_totals_stack *stack = &live_totals->stacks.items[id];
        bool lost = tables_frame_function(tables, row.frame).flags & FUNCTION_LOST;
        live_totals->profile.counts.lost_symbols -= stack->samples * stack->lost_symbols;
        stack->lost_symbols = live_totals->stacks.items[row.parent].lost_symbols + lost;
        live_totals->profile.counts.lost_symbols += stack->samples * stack->lost_symbols;
    }
    if (catch_up_with_functions(live_totals) || live_totals->tail_reader.renamed) {
        live_totals->frame_rows[0].count = live_totals->frame_rows[1].count = 0;
        live_totals_recount(live_totals);
    }
}

struct error *live_totals_update(struct live_totals *live_totals)
{
    const struct recording *recording = live_totals->profile.recording;
    u64 before_ns = recording->duration_ns;
    struct error *err = tail_reader_advance(&live_totals->tail_reader);
    catch_up_with_tables(live_totals);
    if (err || !live_totals->tail_reader.fresh.count)
        return err;

    // A flush that finds no time gone by adds to the interval before it.
    if (recording->duration_ns > before_ns) {
        clear_period(live_totals, LIVE_TOTALS_RECENT);
        live_totals->span_ns[LIVE_TOTALS_RECENT] = recording->duration_ns - before_ns;
        live_totals->span_ns[LIVE_TOTALS_ALL] = recording->duration_ns - live_totals->reset_ns;
    }
    scoped(map_free) struct map added = map_of(struct weight_key, u64);
    add_samples(live_totals, SAMPLE_TYPE_TIME, &added);
    struct profile *profile = &live_totals->profile;
    // A type that the recording lacks may come with a later flush.
    if (profile->selection.measure == MEASURE_TYPED && !profile->type)
        error_free(measure_settle(profile));
    if (profile->type)
        add_samples(live_totals, profile->type, &added);
    if (profile_heap_measure(profile) && !live_totals->heap.measure)
        heap_follower_init(&live_totals->heap, recording, (struct heap_scope){ 0 },
                           profile_heap_measure(profile));
    if (live_totals->heap.measure)
        heap_follower_advance(&live_totals->heap, &profile->heap);
    if (heap_measure_is_held(live_totals->heap.measure)) {
        count_held(live_totals);
        return NULL;
    }
    clear_rows(live_totals, LIVE_TOTALS_RECENT);
    add_to_rows(live_totals, LIVE_TOTALS_RECENT, &live_totals->weights[LIVE_TOTALS_RECENT]);
    add_to_rows(live_totals, LIVE_TOTALS_ALL, &added);
    return NULL;
}

const char *live_totals_row_name(const struct live_totals *live_totals, u32 row)
{
    if (row)
        return interner_text(&live_totals->labels, live_totals->rows.items[row].name);
    return live_totals->view.callees.count ? NO_CALLER_LABEL : NO_FRAMES_LABEL;
}

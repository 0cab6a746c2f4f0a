#include "analysis/live_totals.h"

#include <string.h>

#include "analysis/stack_filter.h"
#include "base/scope.h"

struct weight_key {
    thread_id thread;
    stack_id stack;
};

void tally_open(struct tally *tally, int fd, const struct selection *selection)
{
    *tally = (struct tally){
        .view = { .key = RANK_BY_FUNCTION, .frames = selection->frames },
        .weights = { map_of(struct weight_key, u64), map_of(struct weight_key, u64) },
        .row_indexes = map_of(u32[3], u32),
    };
    follower_open(&tally->follower, fd);
    struct recording *recording = tally->follower.recording;
    tally->profile = (struct profile){ .recording = recording,
                                       .tables = &recording->tables,
                                       .selection = *selection };
    vector_resize(&tally->rows, 1);
    vector_resize(&tally->threads, 1);
    vector_resize(&tally->stacks, 1);
}

void tally_close(struct tally *tally)
{
    follower_close(&tally->follower);
    vector_free(&tally->view.callees);
    vector_free(&tally->rows);
    vector_free(&tally->threads);
    map_free(&tally->weights[TALLY_RECENT]);
    map_free(&tally->weights[TALLY_ALL]);
    interner_free(&tally->labels);
    identities_free(&tally->profile.identities);
    vector_free(&tally->first_functions);
    map_free(&tally->row_indexes);
    vector_free(&tally->frame_rows[0]);
    vector_free(&tally->frame_rows[1]);
    vector_free(&tally->stacks);
    vector_free(&tally->path);
}

static void name_row(struct tally *tally, struct tally_row *row)
{
    const struct profile *profile = &tally->profile;
    scoped(buffer_free) struct buffer label = { 0 };
    if (row->is_line)
        profile_line_label(profile, row->frame, &label);
    else
        profile_function_label(profile, profile->tables->frames.items[row->frame].function, &label);
    row->name = interner_add_text(&tally->labels, buffer_text(&label));
}

static u32 row_of(struct tally *tally, frame_id id)
{
    bool by_line = tally->view.key == RANK_BY_LINE;
    u32_vector *known = &tally->frame_rows[by_line];
    if (id >= known->count)
        vector_resize(known, tally->profile.tables->frames.count);
    if (known->items[id])
        return known->items[id];

    struct frame_row frame = tally->profile.tables->frames.items[id];
    bool is_line = by_line && frame.file && frame.line;
    u32 key[] = { tally->first_functions.items[frame.function], is_line ? frame.file : 0,
                  is_line ? frame.line : 0 };
    u32 *row = map_insert(&tally->row_indexes, key, NULL);
    if (!*row) {
        *row = (u32)tally->rows.count;
        vector_push(&tally->rows, (struct tally_row){ 0 });
    }
    tally->rows.items[*row].frame = id;
    tally->rows.items[*row].is_line = is_line;
    name_row(tally, &tally->rows.items[*row]);
    return known->items[id] = *row;
}

// Makes `path` the rows of a stack, innermost first, with direct recursion folded.
static void trace_path(struct tally *tally, stack_id stack)
{
    const struct tables *tables = tally->profile.tables;
    const struct stack_row *stacks = tables->stacks.items;
    bool has_python = false;
    for (stack_id at = stack; at && !has_python; at = stacks[at].parent)
        has_python = tables_frame_function(tables, stacks[at].frame).kind == FUNCTION_PYTHON;

    tally->path.count = 0;
    for (stack_id at = stack; at; at = stacks[at].parent) {
        frame_id frame = stacks[at].frame;
        if (reshape_hides(tally->view.frames, has_python, tables_frame_function(tables, frame)))
            continue;
        u32 row = row_of(tally, frame);
        if (!tally->path.count || vector_last(&tally->path) != row)
            vector_push(&tally->path, row);
    }
    if (!tally->path.count)
        vector_push(&tally->path, 0);
}

// Only the innermost call counts, so that the callers add up to the callee.
static void add_to_caller(struct tally *tally, enum tally_period period, u64 weight_ns)
{
    const u32_vector *path = &tally->path, *callees = &tally->view.callees;
    size_t first = 0;
    while (first < path->count && path->items[first] != callees->items[0])
        first++;
    size_t end = first + callees->count;
    if (end > path->count ||
        memcmp(path->items + first, callees->items, callees->count * sizeof(u32)) != 0)
        return;
    struct tally_row *row = &tally->rows.items[end < path->count ? path->items[end] : 0];
    row->total_ns[period] += weight_ns;
    row->own_ns[period] += first ? 0 : weight_ns;
}

static void add_to_path(struct tally *tally, enum tally_period period, u64 weight_ns)
{
    tally->visits++;
    tally->rows.items[tally->path.items[0]].own_ns[period] += weight_ns;
    for (size_t i = 0; i < tally->path.count; i++) {
        struct tally_row *row = &tally->rows.items[tally->path.items[i]];
        row->total_ns[period] += row->last_visit == tally->visits ? 0 : weight_ns;
        row->last_visit = tally->visits;
    }
}

static void add_to_rows(struct tally *tally, enum tally_period period, const struct map *weights)
{
    for (struct map_entry entry = { 0 }; map_next(weights, &entry);) {
        const struct weight_key *key = entry.key;
        if (tally->view.thread && key->thread != tally->view.thread)
            continue;
        trace_path(tally, key->stack);
        (tally->view.callees.count ? add_to_caller : add_to_path)(tally, period,
                                                                  *(u64 *)entry.value);
    }
}

static void clear_rows(struct tally *tally, enum tally_period period)
{
    for (size_t i = 0; i < tally->rows.count; i++)
        tally->rows.items[i].own_ns[period] = tally->rows.items[i].total_ns[period] = 0;
}

static void clear_period(struct tally *tally, enum tally_period period)
{
    clear_rows(tally, period);
    for (size_t i = 0; i < tally->threads.count; i++) {
        struct tally_thread *thread = &tally->threads.items[i];
        thread->cpu_ns[period] = thread->gil_ns[period] = thread->gil_wait_ns[period] = 0;
        if (period == TALLY_ALL)
            thread->samples = 0;
    }
    map_free(&tally->weights[period]);
    tally->span_ns[period] = 0;
}

void tally_recount(struct tally *tally)
{
    for (enum tally_period period = 0; period < TALLY_PERIOD_COUNT; period++) {
        clear_rows(tally, period);
        add_to_rows(tally, period, &tally->weights[period]);
    }
}

void tally_reset(struct tally *tally)
{
    clear_period(tally, TALLY_RECENT);
    clear_period(tally, TALLY_ALL);
    tally->reset_ns = tally->profile.recording->duration_ns;
}

static void add_to_thread(struct tally_thread *thread, enum tally_period period,
                          const struct sample *sample, u64 weight_ns)
{
    bool on_cpu = sample->state == STATE_ON_CPU;
    thread->cpu_ns[period] += on_cpu ? weight_ns : 0;
    thread->gil_ns[period] += on_cpu && sample->gil == GIL_THIS_THREAD ? weight_ns : 0;
    thread->gil_wait_ns[period] += sample->gil == GIL_AWAITED ? weight_ns : 0;
    thread->samples += period == TALLY_ALL;
}

// A wait arrives when it is over, and may have begun before the period did.
static u64 weight_since(const struct sample *sample, u64 start_ns)
{
    if (sample->state == STATE_ON_CPU || sample->time_ns >= start_ns)
        return sample->weight_ns;
    return sample->weight_ns - min_u64(sample->weight_ns, start_ns - sample->time_ns);
}

static void add_sample(struct tally *tally, const struct sample *sample, struct map *added)
{
    struct weight_key key = { sample->thread, sample->stack };
    u64 weights_ns[TALLY_PERIOD_COUNT] = {
        [TALLY_RECENT] = sample->state == STATE_ON_CPU
                             ? sample->weight_ns
                             : min_u64(sample->weight_ns, tally->span_ns[TALLY_RECENT]),
        [TALLY_ALL] = weight_since(sample, tally->reset_ns),
    };
    for (enum tally_period period = 0; period < TALLY_PERIOD_COUNT; period++) {
        *(u64 *)map_insert(&tally->weights[period], &key, NULL) += weights_ns[period];
        add_to_thread(&tally->threads.items[sample->thread], period, sample, weights_ns[period]);
        add_to_thread(&tally->threads.items[0], period, sample, weights_ns[period]);
    }
    *(u64 *)map_insert(added, &key, NULL) += weights_ns[TALLY_ALL];

    struct profile_counts *counts = &tally->profile.counts;
    counts->weight_ns += sample->weight_ns;
    counts->by_activity_ns[sample_activity(sample)] += sample->weight_ns;
    u64 periods;
    if (unattributed_add(&counts->unattributed, tally->profile.recording, sample, &periods))
        return;
    counts->samples++;
    counts->by_end[sample->end]++;
    counts->by_status[stack_end_status(sample->end)]++;
    counts->lost_symbols += tally->stacks.items[sample->stack].lost_symbols;
    tally->stacks.items[sample->stack].samples++;
    tally->has_gil |= sample->gil != GIL_UNKNOWN && sample->gil != GIL_DISABLED;
}

// A new function can lengthen the names of others. True if it has also changed which are one.
static bool catch_up_with_functions(struct tally *tally)
{
    struct profile *profile = &tally->profile;
    size_t known = tally->first_functions.count, count = profile->tables->functions.count;
    if (known == count)
        return false;
    profile_identify(profile);
    vector_resize(&tally->first_functions, count);
    scoped(memory_free) function_id *firsts = memory_zeroed(count, sizeof(function_id));
    bool changed = false;
    for (function_id id = 1; id < count; id++) {
        function_id *first = &firsts[profile_identity(profile, id).function];
        *first = *first ?: id;
        changed |= id < known && tally->first_functions.items[id] != *first;
        tally->first_functions.items[id] = *first;
    }
    for (size_t row = 1; row < tally->rows.count; row++)
        name_row(tally, &tally->rows.items[row]);
    return changed;
}

static void catch_up_with_tables(struct tally *tally)
{
    const struct tables *tables = tally->profile.tables;
    size_t first_stack = tally->follower.renamed ? 1 : tally->stacks.count;
    vector_resize(&tally->threads, tally->profile.recording->threads.count);
    vector_resize(&tally->stacks, tables->stacks.count);
    for (size_t id = first_stack; id < tables->stacks.count; id++) {
        struct stack_row row = tables->stacks.items[id];
        struct tally_stack *stack = &tally->stacks.items[id];
        bool lost = tables_frame_function(tables, row.frame).flags & FUNCTION_LOST;
        tally->profile.counts.lost_symbols -= stack->samples * stack->lost_symbols;
        stack->lost_symbols = tally->stacks.items[row.parent].lost_symbols + lost;
        tally->profile.counts.lost_symbols += stack->samples * stack->lost_symbols;
    }
    if (catch_up_with_functions(tally) || tally->follower.renamed) {
        tally->frame_rows[0].count = tally->frame_rows[1].count = 0;
        tally_recount(tally);
    }
}

struct error *tally_update(struct tally *tally)
{
    const struct recording *recording = tally->profile.recording;
    u64 before_ns = recording->duration_ns;
    struct error *err = follower_advance(&tally->follower);
    catch_up_with_tables(tally);
    if (err || !tally->follower.fresh.count)
        return err;

    // A flush that finds no time gone by adds to the interval before it.
    if (recording->duration_ns > before_ns) {
        clear_period(tally, TALLY_RECENT);
        tally->span_ns[TALLY_RECENT] = recording->duration_ns - before_ns;
        tally->span_ns[TALLY_ALL] = recording->duration_ns - tally->reset_ns;
    }
    scoped(map_free) struct map added = map_of(struct weight_key, u64);
    scoped(sample_reader_free) struct sample_reader in = { .recording = recording };
    for (struct sample sample; sample_reader_next(&in, &sample);) {
        if (!sample.suspended_tasks)
            add_sample(tally, &sample, &added);
    }
    clear_rows(tally, TALLY_RECENT);
    add_to_rows(tally, TALLY_RECENT, &tally->weights[TALLY_RECENT]);
    add_to_rows(tally, TALLY_ALL, &added);
    return NULL;
}

const char *tally_row_name(const struct tally *tally, u32 row)
{
    if (row)
        return interner_text(&tally->labels, tally->rows.items[row].name);
    return tally->view.callees.count ? NO_CALLER_LABEL : NO_FRAMES_LABEL;
}

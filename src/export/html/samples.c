// The samples of the viewer's page. Each series has rows of thread, time, stack, count and weight.
// A row is one sample, unless there are more than a browser handles well. Then time is cut into
// slots, and a row is all of a thread's samples with one stack in one slot: totals stay exact. With
// waits, a row also has its activity, and that of a wait what ended it. With zones or labels, it
// has the number of its context. Then come a memory measure's variance, and the number of the
// sample's instruction. The rows of tasks are in no order, unless they are in slots.
#include <math.h>

#include "base/scope.h"
#include "base/text.h"
#include "export/encode/packed_ints.h"
#include "export/html/page.h"
#include "export/timeline/span.h"

enum { ROWS_WANTED = 4000000, SLOTS_AT_LEAST = 1000 };

struct row {
    stack_id stack;
    u64 samples;
    u64 weight;
    enum activity activity;
    u64 waker; // Its kind, plus four times its tid. 0 for a slot.
    u32 context;
    double variance;
    u32 instruction;
};

struct track {
    u32 number;
    u64 row_count;
    u64 written_us;     // The time of the last row written.
    u64 written_weight; // That of the last row with one sample.
    u64 open_us;        // The time of the rows in `open`.
    vector(struct row) open;
    struct span_clock clock;
};

// What the series share.
struct shared {
    u32_vector threads;  // In order of first use.
    u32 *thread_numbers; // By thread id: 1 more than its index there, or 0.
    const struct page *page;
    const u32 *stack_numbers;
};

struct row_writer {
    const struct recording *recording;
    struct shared *shared;
    bool has_states, has_contexts, has_variance, has_code, is_of_tasks;
    struct packed packed;
    u64 slot_us; // 0 for a row per sample.
    // Thread, stack, activity and zones -> where in `open` that row last was.
    struct map open_indexes;
};

static u64 rows_at_most(const struct profile *profile, u64 slots)
{
    u64 rows = 0;
    for (size_t i = 0; i < profile->totals.count; i++)
        rows += min_u64(profile->totals.items[i].samples, slots);
    return rows;
}

// The shortest of 1, 2, 5, 10 ... ms that is sure to be enough, or else still draws a timeline.
static u64 choose_slot_us(const struct profile *profile)
{
    if (profile->counts.samples <= ROWS_WANTED)
        return 0;
    u64 span_us = (profile->last_ns - profile->first_ns) / NS_PER_US;
    for (u64 slot_us = 1000, step = 0;; step++) {
        u64 next_us = step % 3 == 1 ? slot_us / 2 * 5 : slot_us * 2;
        if (span_us / next_us < SLOTS_AT_LEAST ||
            rows_at_most(profile, span_us / slot_us + 2) <= ROWS_WANTED)
            return slot_us;
        slot_us = next_us;
    }
}

// Most rows have one sample with the weight of the last; the others say so in the lowest bit.
static void write_row(struct row_writer *writer, struct track *track, struct row row)
{
    bool usual = row.samples == 1 && row.weight == track->written_weight;
    packed_add(&writer->packed, (u64)track->number * 2 + !usual);
    u64 step_us = track->open_us - track->written_us;
    packed_add(&writer->packed, writer->is_of_tasks ? zigzag_encode((s64)step_us) : step_us);
    packed_add(&writer->packed, writer->shared->stack_numbers[row.stack]);
    if (!usual) {
        packed_add(&writer->packed, row.samples);
        packed_add(&writer->packed, row.weight);
    }
    if (writer->has_states)
        packed_add(&writer->packed, row.activity);
    if (row.activity)
        packed_add(&writer->packed, row.waker);
    if (writer->has_contexts)
        packed_add(&writer->packed, row.context);
    if (writer->has_variance)
        packed_add(&writer->packed, (u64)fmin(round(row.variance), 0x1p62));
    if (writer->has_code)
        packed_add(&writer->packed, row.instruction);
    if (row.samples == 1)
        track->written_weight = row.weight;
    track->written_us = track->open_us;
    track->row_count++;
}

static void write_open_rows(struct row_writer *writer, struct track *track)
{
    for (size_t i = 0; i < track->open.count; i++)
        write_row(writer, track, track->open.items[i]);
    track->open.count = 0;
}

static void add_sample(struct row_writer *writer, struct track *track, const struct sample *sample,
                       u32 context, u32 instruction)
{
    u64 time_us = sample->time_ns / NS_PER_US;
    enum activity activity = 0;
    if (writer->has_states && !sample->suspended_tasks)
        activity = sample_activity(sample);
    if (writer->has_states && !writer->is_of_tasks) {
        bool is_tick = sample->state == STATE_ON_CPU;
        time_us = span_place(&track->clock, sample->time_ns, sample->weight, is_tick).start_us;
    }
    // Time runs backwards only among tasks, or in a file that we did not write.
    if (!writer->is_of_tasks || writer->slot_us)
        time_us = max_u64(time_us, track->open_us);
    if (!writer->slot_us) {
        track->open_us = time_us;
        u64 waker =
            sample->waker_kind + 4 * (u64)writer->recording->threads.items[sample->waker].tid;
        write_row(writer, track,
                  (struct row){ sample->stack, 1, sample->weight, activity, waker, context,
                                sample->variance, instruction });
        return;
    }
    if (time_us - track->open_us >= writer->slot_us) {
        write_open_rows(writer, track);
        track->open_us = time_us - time_us % writer->slot_us;
    }
    u32 *index = map_insert(&writer->open_indexes,
                            (u32[]){ sample->thread, sample->stack, activity, context }, NULL);
    if (*index >= track->open.count || track->open.items[*index].stack != sample->stack ||
        track->open.items[*index].activity != activity ||
        track->open.items[*index].context != context) {
        *index = (u32)track->open.count;
        vector_push(
            &track->open,
            (struct row){ .stack = sample->stack, .activity = activity, .context = context });
    }
    track->open.items[*index].samples++;
    track->open.items[*index].weight += sample->weight;
    track->open.items[*index].variance += sample->variance;
}

static u32 number_thread(struct shared *shared, thread_id id)
{
    if (!shared->thread_numbers[id]) {
        vector_push(&shared->threads, id);
        shared->thread_numbers[id] = (u32)shared->threads.count;
    }
    return shared->thread_numbers[id] - 1;
}

// Also how many each thread has, as far as the threads are known by then.
static void write_rows(struct json *json, const struct profile *profile, struct shared *shared)
{
    scoped(memory_free) struct track *tracks =
        alloc_zeroed(profile->recording->threads.count, sizeof(*tracks));
    struct row_writer writer = {
        .recording = profile->recording,
        .shared = shared,
        .has_states = !profile->type && recording_has_waits(profile->recording),
        .is_of_tasks = profile->selection.tasks_only,
        .has_contexts = zones_any(&profile->recording->zones),
        .has_variance = profile_heap_measure(profile),
        .packed = packed_begin(json, "rows"),
        .slot_us = choose_slot_us(profile),
        .open_indexes = map_of(u32[4], u32),
    };
    struct page_code *code = shared->page->code;
    writer.has_code = code->kept.functions.count && !writer.slot_us;

    scoped(profile_reader_free) struct profile_reader in = profile_read_labelled(profile);
    for (struct sample sample; profile_reader_next(&in, &sample);) {
        struct track *track = &tracks[sample.thread];
        if (!track->row_count && !track->open.count) {
            track->clock = span_clock_new(profile);
            track->number = number_thread(shared, sample.thread);
        }
        add_sample(&writer, track, &sample, html_number_context(shared->page->contexts, &in),
                   writer.has_code ? html_number_instruction(code, &in, &sample) : 0);
    }
    for (size_t i = 0; i < shared->threads.count; i++) {
        write_open_rows(&writer, &tracks[shared->threads.items[i]]);
        vector_free(&tracks[shared->threads.items[i]].open);
    }
    packed_end(&writer.packed);
    map_free(&writer.open_indexes);

    json_put_bool(json, "hasStates", writer.has_states);
    json_put_bool(json, "hasCode", writer.has_code);
    json_put_uint(json, "slot", writer.slot_us * NS_PER_US);
    json_key(json, "rowCounts");
    json_begin_array(json);
    for (size_t i = 0; i < shared->threads.count; i++)
        json_uint(json, tracks[shared->threads.items[i]].row_count);
    json_end_array(json);
}

static void write_series(struct json *json, const struct profile *profile, struct shared *shared)
{
    json_begin_object(json);
    json_put_uint(json, "type", profile->type);
    html_put_name(json, "name", profile_measure_name(profile));
    html_put_name(json, "title", profile_measure_title(profile));
    json_put_text(json, "heap", heap_measure_name(profile_heap_measure(profile)));
    json_put_uint(json, "moment", profile->heap.moment_ns);
    json_put_bool(json, "atExit", profile->heap.is_at_exit);
    json_put_text(json, "unit", unit_weight_name(profile->unit));
    json_put_uint(json, "period", profile_period(profile));
    json_put_uint(json, "samples", profile->counts.samples);
    json_put_bool(json, "waits", html_has_states(profile));
    json_put_bool(json, "ofTasks", profile->selection.tasks_only);
    write_rows(json, profile, shared);
    json_end_object(json);
}

// Gives one thread to each such process that has none yet.
static void add_notable_processes(struct shared *shared, const struct memory_tracks *memory)
{
    const struct recording *recording = memory->profile->recording;
    scoped(memory_free) bool *has_thread = alloc_zeroed(recording->processes.count, sizeof(bool));
    for (size_t i = 0; i < shared->threads.count; i++)
        has_thread[recording->threads.items[shared->threads.items[i]].process] = true;
    for (thread_id id = 1; id < recording->threads.count; id++) {
        process_id process = recording->threads.items[id].process;
        if (!memory->is_notable[process] || has_thread[process] ||
            !memory->profile->thread_selected[id])
            continue;
        has_thread[process] = true;
        number_thread(shared, id);
    }
}

void html_write_samples(struct json *json, const struct page *page, const u32 *stack_numbers)
{
    const struct profile *profile = page->profile;
    size_t thread_count = profile->recording->threads.count;
    scoped(memory_free) u32 *thread_numbers = alloc_zeroed(thread_count, sizeof(u32));
    struct shared shared = { .thread_numbers = thread_numbers,
                             .page = page,
                             .stack_numbers = stack_numbers };
    json_key(json, "series");
    json_begin_array(json);
    for (size_t i = 0; i < page->series_count; i++)
        write_series(json, page->series[i], &shared);
    json_end_array(json);

    for (thread_id id = 1; id < thread_count; id++) {
        if (profile_thread_has_zones(profile, id))
            number_thread(&shared, id);
    }
    json_put_bool(json, "empty", !shared.threads.count);
    scoped(memory_tracks_free) struct memory_tracks memory;
    memory_tracks_build(&memory, profile);
    add_notable_processes(&shared, &memory);
    json_put_bool(json, "hasContexts", zones_any(&profile->recording->zones));
    scoped(memory_free) bool *is_shown =
        alloc_zeroed(profile->recording->processes.count, sizeof(bool));
    html_write_threads(json, profile, &shared.threads, is_shown);
    html_write_memory(json, &memory, is_shown);
    vector_free(&shared.threads);
}

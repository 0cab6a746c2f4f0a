// The samples of the viewer's page, as rows of thread, time, stack, count and weight. A row is one
// sample, unless there are more than a browser handles well. Then time is cut into slots, and a row
// is all of a thread's samples with one stack in one slot: totals stay exact. With waits, a row
// also has its activity, and that of a wait what ended it. With zones, it has the number of the set
// of zones that it was in.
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
    u32 zone_set;
};

struct track {
    u32 number;
    u64 row_count;
    u64 written_us;        // The time of the last row written.
    u64 written_weight_ns; // That of the last row with one sample.
    u64 open_us;           // The time of the rows in `open`.
    vector(struct row) open;
    struct span_clock clock;
};

struct row_writer {
    const struct recording *recording;
    bool has_states, has_zones;
    struct interner zone_sets; // Each a list of groups.
    struct packed packed;
    const u32 *stack_numbers;
    u64 slot_us; // 0 for a row per sample.
    struct map
        open_places; // Thread, stack, activity and zones -> where in `open` that row last was.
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
    bool usual = row.samples == 1 && row.weight == track->written_weight_ns;
    packed_add(&writer->packed, (u64)track->number * 2 + !usual);
    packed_add(&writer->packed, track->open_us - track->written_us);
    packed_add(&writer->packed, writer->stack_numbers[row.stack]);
    if (!usual) {
        packed_add(&writer->packed, row.samples);
        packed_add(&writer->packed, row.weight);
    }
    if (writer->has_states)
        packed_add(&writer->packed, row.activity);
    if (row.activity)
        packed_add(&writer->packed, row.waker);
    if (writer->has_zones)
        packed_add(&writer->packed, row.zone_set);
    if (row.samples == 1)
        track->written_weight_ns = row.weight;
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
                       u32 zone_set)
{
    u64 time_us = sample->time_ns / NS_PER_US;
    enum activity activity = 0;
    if (writer->has_states) {
        bool is_tick = sample->state == STATE_ON_CPU;
        time_us = span_place(&track->clock, sample->time_ns, sample->weight, is_tick).start_us;
        activity = sample_activity(sample);
    }
    // Time runs backwards only among tasks, or in a file that we did not write.
    time_us = max_u64(time_us, track->open_us);
    if (!writer->slot_us) {
        track->open_us = time_us;
        u64 waker =
            sample->waker_kind + 4 * (u64)writer->recording->threads.items[sample->waker].tid;
        write_row(writer, track,
                  (struct row){ sample->stack, 1, sample->weight, activity, waker, zone_set });
        return;
    }
    if (time_us - track->open_us >= writer->slot_us) {
        write_open_rows(writer, track);
        track->open_us = time_us - time_us % writer->slot_us;
    }
    u32 *place = map_insert(&writer->open_places,
                            (u32[]){ sample->thread, sample->stack, activity, zone_set }, NULL);
    if (*place >= track->open.count || track->open.items[*place].stack != sample->stack ||
        track->open.items[*place].activity != activity ||
        track->open.items[*place].zone_set != zone_set) {
        *place = (u32)track->open.count;
        vector_push(
            &track->open,
            (struct row){ .stack = sample->stack, .activity = activity, .zone_set = zone_set });
    }
    track->open.items[*place].samples++;
    track->open.items[*place].weight += sample->weight;
}

static void write_threads(struct json *json, const struct profile *profile,
                          const struct track *tracks, const u32_vector *threads)
{
    json_key(json, "threads");
    json_begin_array(json);
    for (size_t i = 0; i < threads->count; i++) {
        const struct thread_row *thread = &profile->recording->threads.items[threads->items[i]];
        json_begin_object(json);
        html_put_name(json, "name", tables_text(profile->tables, thread->name));
        json_put_uint(json, "id", threads->items[i]);
        json_put_uint(json, "tid", thread->tid);
        json_put_uint(json, "process", thread->process);
        json_put_uint(json, "from", thread->start_ns);
        json_put_uint(json, "to", thread->end_ns);
        json_put_uint(json, "rows", tracks[threads->items[i]].row_count);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_processes(struct json *json, const struct profile *profile,
                            const u32_vector *threads)
{
    const struct recording *recording = profile->recording;
    scoped(memory_free) bool *written = alloc_zeroed(recording->processes.count, sizeof(bool));
    json_key(json, "processes");
    json_begin_array(json);
    for (size_t i = 0; i < threads->count; i++) {
        process_id id = recording->threads.items[threads->items[i]].process;
        if (written[id])
            continue;
        written[id] = true;
        const struct process_row *process = &recording->processes.items[id];
        json_begin_object(json);
        json_put_uint(json, "id", id);
        json_put_uint(json, "pid", process->pid);
        html_put_name(json, "name", profile_process_name(profile, id));
        html_put_name(json, "command", tables_text(profile->tables, process->command));
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_zone_sets(struct json *json, const struct interner *sets)
{
    json_key(json, "zoneSets");
    json_begin_array(json);
    for (u32 id = 0; id < interner_count(sets); id++) {
        json_begin_array(json);
        for (struct cursor in = cursor_over(interner_bytes(sets, id)); cursor_left(&in);)
            json_uint(json, cursor_u32(&in));
        json_end_array(json);
    }
    json_end_array(json);
}

void html_write_samples(struct json *json, const struct profile *profile, const u32 *stack_numbers)
{
    scoped(memory_free) struct track *tracks =
        alloc_zeroed(profile->recording->threads.count, sizeof(*tracks));
    scoped(vector_release) u32_vector threads = { 0 };
    struct row_writer writer = {
        .recording = profile->recording,
        .has_states = html_has_states(profile),
        .has_zones = zones_any(&profile->recording->zones),
        .packed = packed_begin(json, "rows"),
        .stack_numbers = stack_numbers,
        .slot_us = choose_slot_us(profile),
        .open_places = map_of(u32[4], u32),
    };

    scoped(vector_release) u32_vector groups = { 0 };
    scoped(profile_reader_free) struct profile_reader in = profile_read_labelled(profile);
    for (struct sample sample; profile_reader_next(&in, &sample);) {
        struct track *track = &tracks[sample.thread];
        if (!track->row_count && !track->open.count) {
            track->clock = span_clock_new(profile);
            track->number = (u32)threads.count;
            vector_push(&threads, sample.thread);
        }
        zone_lookup_groups(&in.probe, &groups);
        add_sample(&writer, track, &sample,
                   interner_add(&writer.zone_sets, groups.items, groups.count * sizeof(u32)));
    }
    for (size_t i = 0; i < threads.count; i++) {
        write_open_rows(&writer, &tracks[threads.items[i]]);
        vector_free(&tracks[threads.items[i]].open);
    }
    packed_end(&writer.packed);
    map_free(&writer.open_places);
    for (thread_id id = 1; id < profile->recording->threads.count; id++) {
        if (!tracks[id].row_count && profile_thread_has_zones(profile, id))
            vector_push(&threads, id);
    }
    json_put_bool(json, "hasZoneSets", writer.has_zones);
    write_zone_sets(json, &writer.zone_sets);
    interner_free(&writer.zone_sets);

    json_put_uint(json, "slot", writer.slot_us * NS_PER_US);
    write_threads(json, profile, tracks, &threads);
    write_processes(json, profile, &threads);
}

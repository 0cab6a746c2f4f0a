// Chrome's Trace Event format. Each run of samples that share a frame becomes one complete ("X")
// event on its thread. The format has no unit but time, so a sample of another type is an instant
// event, with its weight and its stack as arguments, and a step in a counter of its process.
//
// A slice's length is known only when it ends, innermost first. But readers nest slices that start
// together in the order of the file, so those are held back until the outermost of them has ended.
#include "export/chrome/trace.h"

#include <inttypes.h>

#include "base/scope.h"
#include "export/chrome/memory.h"
#include "export/chrome/zones.h"
#include "export/common/stack_table.h"
#include "export/common/warnings.h"
#include "export/encode/json.h"
#include "export/timeline/span.h"
#include "export/timeline/tracks.h"

struct slice {
    u32 stack; // Its frame is that stack's innermost.
    u64 start_us;
    u64 end_us;
};

struct lane {
    u32 tid;
    struct span_clock clock;
    u64 end_us;
    vector(struct slice) held; // Each after its callers.
    u32_vector open;           // Indexes into `held`, root first.
};

struct trace {
    struct json json;
    struct stack_table table;
    struct memory_tracks memory;
    struct tracks tracks;
    struct lane *lanes;    // As the tracks.
    struct buffer heads;   // Each frame's event, as far as all its slices share it.
    u64_vector head_ends;  // By frame.
    u32_vector new_stacks; // Innermost first.
    struct buffer text;
};

static void encode_heads(struct trace *trace)
{
    vector_push(&trace->head_ends, 0);
    for (u32 frame = 1; frame < trace->table.frames.count; frame++) {
        buffer_add_text(&trace->heads, "\n{\"name\":");
        json_add_quoted(&trace->heads, stack_table_label(&trace->table, frame, &trace->text));
        buffer_add_text(&trace->heads, ",\"cat\":");
        json_add_quoted(&trace->heads, stack_table_kind(&trace->table, frame));
        buffer_add_text(&trace->heads, ",\"ph\":\"X\",\"pid\":");
        vector_push(&trace->head_ends, trace->heads.count);
    }
}

// Their ids are small and sequential, since Perfetto merges threads with large ids. It takes a
// thread whose id is a pid for that process's main thread, so the pids are skipped.
static void start_lanes(struct trace *trace)
{
    scoped(map_free) struct map pids = map_of(u32, bool);
    for (size_t i = 0; i < trace->tracks.list.count; i++)
        map_insert(&pids, &trace->tracks.list.items[i].pid.unique, NULL);
    u32 tid = 0;
    for (size_t i = 0; i < trace->tracks.list.count; i++) {
        do
            tid++;
        while (map_find(&pids, &tid));
        trace->lanes[i].tid = tid;
        trace->lanes[i].clock = span_clock_new(trace->tracks.profile);
    }
}

static void write_name(struct trace *trace, size_t index, const char *event, const char *name)
{
    chrometrace_write_name(&trace->json, event, trace->tracks.list.items[index].pid.unique,
                           trace->lanes[index].tid, name);
}

static void write_names(struct trace *trace, size_t index)
{
    const struct profile *profile = trace->table.profile;
    const struct track *track = &trace->tracks.list.items[index];
    if (track->starts_process)
        write_name(trace, index, "process_name",
                   tracks_process_title(&trace->tracks, track, &trace->text));

    u64 pthread_id = profile->recording->threads.items[track->thread].pthread_id;
    trace->text.count = 0;
    buffer_printf(&trace->text, "%s (tid %u", profile_thread_name(profile, track->thread),
                  track->tid.real);
    if (pthread_id)
        buffer_printf(&trace->text, ", pthread %" PRIu64, pthread_id);
    buffer_add_byte(&trace->text, ')');
    write_name(trace, index, "thread_name", buffer_text(&trace->text));
}

// Writes the held slices from `first` on, which all started together.
static void write_slices(struct trace *trace, struct lane *lane, size_t first)
{
    struct buffer *middle = &trace->text;
    middle->count = 0;
    buffer_add_decimal(middle, trace->tracks.list.items[lane - trace->lanes].pid.unique, 0);
    buffer_add_text(middle, ",\"tid\":");
    buffer_add_decimal(middle, lane->tid, 0);
    buffer_add_text(middle, ",\"ts\":");
    buffer_add_decimal(middle, lane->held.items[first].start_us, 0);
    buffer_add_text(middle, ",\"dur\":");

    struct buffer *out = &trace->json.out->buffer;
    for (size_t i = first; i < lane->held.count; i++) {
        const struct slice *slice = &lane->held.items[i];
        const u64 *end = &trace->head_ends.items[trace->table.stacks.items[slice->stack].frame];
        json_raw(&trace->json, (struct bytes){ trace->heads.items + end[-1], end[0] - end[-1] });
        buffer_add(out, middle->items, middle->count);
        buffer_add_decimal(out, slice->end_us - slice->start_us, 0);
        buffer_add_byte(out, '}');
    }
    lane->held.count = first;
}

static u32 innermost_open(const struct lane *lane)
{
    return lane->open.count ? lane->held.items[vector_last(&lane->open)].stack : 0;
}

static void close_innermost(struct trace *trace, struct lane *lane)
{
    u32 index = lane->open.items[--lane->open.count];
    struct slice *slice = &lane->held.items[index];
    slice->end_us = lane->end_us;
    if (!lane->open.count || lane->held.items[vector_last(&lane->open)].start_us != slice->start_us)
        write_slices(trace, lane, index);
}

static void close_all(struct trace *trace, struct lane *lane)
{
    while (lane->open.count)
        close_innermost(trace, lane);
}

static void add_sample(struct trace *trace, const struct sample *sample)
{
    struct lane *lane = &trace->lanes[trace->tracks.by_thread_id.items[sample->thread]];
    struct span span =
        span_place(&lane->clock, sample->time_ns, sample->weight, sample->state == STATE_ON_CPU);
    if (!span.follows)
        close_all(trace, lane);

    // Callers have lower ids, so stepping up from whichever is higher finds the common caller.
    u32 stack = trace->table.by_stack_id.items[sample->stack];
    while (stack != innermost_open(lane)) {
        if (stack < innermost_open(lane)) {
            close_innermost(trace, lane);
        } else {
            vector_push(&trace->new_stacks, stack);
            stack = trace->table.stacks.items[stack].parent;
        }
    }
    while (trace->new_stacks.count) {
        stack = trace->new_stacks.items[--trace->new_stacks.count];
        vector_push(&lane->open, (u32)lane->held.count);
        vector_push(&lane->held, (struct slice){ .stack = stack, .start_us = span.start_us });
    }
    lane->end_us = span.end_us;
}

static void write_instant(struct trace *trace, const struct sample *sample, u32_vector *frames)
{
    const struct stack_table *table = &trace->table;
    struct json *json = &trace->json;
    size_t index = trace->tracks.by_thread_id.items[sample->thread];
    stack_table_frames(table, table->by_stack_id.items[sample->stack], frames);
    json_begin_object(json);
    json_put_text(json, "name", stack_table_label(table, vector_last(frames), &trace->text));
    json_put_text(json, "cat", stack_table_kind(table, vector_last(frames)));
    json_put_text(json, "ph", "i");
    json_put_text(json, "s", "t");
    json_put_uint(json, "pid", trace->tracks.list.items[index].pid.unique);
    json_put_uint(json, "tid", trace->lanes[index].tid);
    json_put_uint(json, "ts", sample->time_ns / NS_PER_US);
    json_key(json, "args");
    json_begin_object(json);
    json_put_text(json, "type", profile_measure_name(table->profile));
    json_put_uint(json, unit_weight_name(table->profile->unit), sample->weight);
    json_key(json, "stack");
    json_begin_array(json);
    for (size_t i = 0; i < frames->count; i++)
        json_text(json, stack_table_label(table, frames->items[i], &trace->text));
    json_end_array(json);
    json_end_object(json);
    json_end_object(json);
}

// A process's samples are only nearly in order of time, and a running total must not fall.
struct running_total {
    u64 weight, time_us;
};

static void write_total(struct trace *trace, const struct track *track, struct running_total total)
{
    const struct profile *profile = trace->table.profile;
    struct json *json = &trace->json;
    json_begin_object(json);
    json_put_text(json, "name", profile_measure_name(profile));
    json_put_text(json, "ph", "C");
    json_put_uint(json, "pid", track->pid.unique);
    json_put_uint(json, "ts", total.time_us);
    json_key(json, "args");
    json_begin_object(json);
    json_put_uint(json, unit_weight_name(profile->unit), total.weight);
    json_end_object(json);
    json_end_object(json);
}

static void write_instants(struct trace *trace, const struct profile *profile)
{
    scoped(vector_release) u32_vector frames = { 0 };
    scoped(memory_free) struct running_total *totals =
        alloc_zeroed(profile->recording->processes.count, sizeof(*totals));
    scoped(profile_reader_free) struct profile_reader in = profile_read(profile);
    for (struct sample sample; profile_reader_next(&in, &sample);) {
        const struct track *track = tracks_find(&trace->tracks, sample.thread);
        struct running_total *total = &totals[track->process];
        total->weight += sample.weight;
        total->time_us = max_u64(total->time_us, sample.time_ns / NS_PER_US);
        write_instant(trace, &sample, &frames);
        write_total(trace, track, *total);
    }
}

static void write_slices_of_time(struct trace *trace, const struct profile *profile)
{
    encode_heads(trace);
    scoped(profile_reader_free) struct profile_reader in = profile_read(profile);
    for (struct sample sample; profile_reader_next(&in, &sample);)
        add_sample(trace, &sample);
    for (size_t i = 0; i < trace->tracks.list.count; i++)
        close_all(trace, &trace->lanes[i]);
}

static void put_events(struct trace *trace, const struct profile *profile)
{
    json_key(&trace->json, "traceEvents");
    json_begin_array(&trace->json);
    for (size_t i = 0; i < trace->tracks.list.count; i++)
        write_names(trace, i);
    if (profile->type)
        write_instants(trace, profile);
    else
        write_slices_of_time(trace, profile);
    chrometrace_write_memory(&trace->json, &trace->tracks, &trace->memory);
    size_t count = trace->tracks.list.count;
    chrometrace_write_zones(&trace->json, &trace->tracks,
                            count ? trace->lanes[count - 1].tid + 1 : 1);
    json_end_array(&trace->json);
}

static void put_metadata(struct json *json, const struct profile *profile)
{
    scoped(interner_free) struct interner warnings = { 0 };
    warnings_collect(profile, &warnings);
    json_key(json, "metadata");
    json_begin_object(json);
    json_put_text(json, "source", "stackline " STACKLINE_VERSION);
    json_put_text(json, "measure", profile_measure_name(profile));
    if (profile->type)
        json_put_text(json, "unit", unit_weight_name(profile->unit));
    json_key(json, "notes");
    json_begin_array(json);
    for (u32 id = 1; id < interner_count(&warnings); id++)
        json_text(json, interner_text(&warnings, id));
    json_end_array(json);
    json_end_object(json);
}

static void trace_free(struct trace *trace)
{
    for (size_t i = 0; i < trace->tracks.list.count; i++) {
        vector_free(&trace->lanes[i].held);
        vector_free(&trace->lanes[i].open);
    }
    free(trace->lanes);
    stack_table_free(&trace->table);
    tracks_free(&trace->tracks);
    memory_tracks_free(&trace->memory);
    buffer_free(&trace->heads);
    vector_free(&trace->head_ends);
    vector_free(&trace->new_stacks);
    buffer_free(&trace->text);
}

struct error *chrometrace_write(const struct profile *profile, struct output *out)
{
    scoped(trace_free) struct trace trace = { .json.out = out };
    stack_table_build(&trace.table, profile, DETAIL_LABELS);
    memory_tracks_build(&trace.memory, profile);
    tracks_build_with(&trace.tracks, profile, trace.memory.is_notable);
    trace.lanes = alloc_zeroed(trace.tracks.list.count, sizeof(struct lane));
    start_lanes(&trace);

    json_begin_object(&trace.json);
    put_events(&trace, profile);
    put_metadata(&trace.json, profile);
    json_end_object(&trace.json);
    buffer_add_byte(&out->buffer, '\n');
    return NULL;
}

#include "export/chrome/zones.h"

#include <inttypes.h>

#include "analysis/zones/zone_walk.h"
#include "base/scope.h"

struct held_slice {
    size_t offset;
    u64 start_ns;
};

struct lane {
    u32 tid;           // 0 until it has been named.
    u64_vector starts; // Of the pieces that have been entered.
    // Readers nest slices that start together in the order of the file, so the inner ones wait.
    struct buffer held;
    vector(struct held_slice) held_slices;
};

struct zone_trace {
    struct json *json;
    const struct tracks *tracks;
    struct lane *lanes; // LANE_SPANS of them for each track.
    struct map pids;
    u32 next_tid;
    u64 spans;
    struct arena arena;
    struct bytes *heads; // By event: the part that all its slices share.
    struct buffer text;
};

void chrometrace_write_name(struct json *json, const char *event, u32 pid, u32 tid,
                            const char *name)
{
    json_begin_object(json);
    json_put_text(json, "name", event);
    json_put_text(json, "cat", "__metadata");
    json_put_text(json, "ph", "M");
    json_put_uint(json, "pid", pid);
    json_put_uint(json, "tid", tid);
    json_put_uint(json, "ts", 0);
    json_key(json, "args");
    json_begin_object(json);
    json_put_text(json, "name", name);
    json_end_object(json);
    json_end_object(json);
}

static struct lane *lane_of(struct zone_trace *trace, thread_id thread, enum zone_lane kind)
{
    const struct track *track = tracks_find(trace->tracks, thread);
    kind = kind == LANE_RANGES ? LANE_RANGES : LANE_BLOCKS;
    struct lane *lane = &trace->lanes[(track - trace->tracks->list.items) * LANE_SPANS + kind];
    if (lane->tid)
        return lane;
    while (map_find(&trace->pids, &trace->next_tid))
        trace->next_tid++;
    lane->tid = trace->next_tid++;
    scoped(buffer_free) struct buffer name = { 0 };
    buffer_printf(&name, "%s (tid %u) %s", profile_thread_name(trace->tracks->profile, thread),
                  track->tid.real, zone_lane_name(kind));
    chrometrace_write_name(trace->json, "thread_name", track->pid.unique, lane->tid,
                           buffer_text(&name));
    return lane;
}

static struct bytes head_of(struct zone_trace *trace, zone_event_id event)
{
    const struct profile *profile = trace->tracks->profile;
    if (!trace->heads[event].size) {
        scoped(buffer_free) struct buffer head = { 0 };
        buffer_add_text(&head, "\n{\"name\":");
        json_add_quoted(&head, zone_name(profile, event));
        buffer_add_text(&head, ",\"cat\":");
        json_add_quoted(&head,
                        *zone_subsystem(profile, event) ? zone_subsystem(profile, event) : "zone");
        trace->heads[event] =
            (struct bytes){ (u8 *)arena_text(&trace->arena, head.items, head.count), head.count };
    }
    return trace->heads[event];
}

// Readers take times as floating-point microseconds and cut them to nanoseconds, which can lose
// one. A fraction of a nanosecond on top prevents that.
static void add_time(struct buffer *out, u64 time_ns)
{
    bool is_whole = time_ns % NS_PER_US == 0;
    buffer_add_decimal(out, is_whole ? time_ns / NS_PER_US : time_ns, is_whole ? 0 : 3);
    if (!is_whole)
        buffer_add_text(out, "01");
}

// They also add start and length with rounding errors, and drop a slice that then overlaps another.
// So unless its times and its outer slices' starts are whole numbers, a slice ends a nanosecond
// early, and an inner one a trifle more.
static void add_length(struct buffer *out, const struct lane *lane, const struct zone_piece *piece)
{
    u64 length_ns = piece->end_ns - piece->start_ns;
    bool is_whole = piece->start_ns % NS_PER_US == 0 && piece->end_ns % NS_PER_US == 0;
    for (size_t i = 0; is_whole && i < lane->starts.count; i++)
        is_whole = lane->starts.items[i] % NS_PER_US == 0;
    if (!length_ns || is_whole) {
        add_time(out, length_ns);
        return;
    }
    buffer_add_decimal(out, length_ns - 1, 3);
    buffer_add_decimal(out, 48 - 2 * min_u64(piece->depth, 19), 0);
}

// Starts an event in `text`.
static struct buffer *begin_event(struct zone_trace *trace, const char *phase, thread_id thread,
                                  u32 tid, zone_event_id event, u64 time_ns)
{
    struct buffer *out = &trace->text;
    struct bytes head = head_of(trace, event);
    out->count = 0;
    buffer_add(out, head.data, head.size);
    buffer_add_text(out, ",\"ph\":\"");
    buffer_add_text(out, phase);
    buffer_add_text(out, "\",\"pid\":");
    buffer_add_decimal(out, tracks_find(trace->tracks, thread)->pid.unique, 0);
    buffer_add_text(out, ",\"tid\":");
    buffer_add_decimal(out, tid, 0);
    buffer_add_text(out, ",\"ts\":");
    add_time(out, time_ns);
    return out;
}

static void end_event(struct buffer *out, const char *text, enum zone_ending ending)
{
    if (*text || ending)
        buffer_add_text(out, ",\"args\":{");
    if (*text) {
        buffer_add_text(out, "\"text\":");
        json_add_quoted(out, text);
    }
    if (ending)
        buffer_printf(out, "%s\"state\":\"%s\"", *text ? "," : "", zone_ending_name(ending));
    buffer_add_text(out, *text || ending ? "}}" : "}");
}

static void write_span(struct zone_trace *trace, const struct zone_piece *piece, u32 tid)
{
    trace->spans++;
    for (int is_end = 0; is_end < 2; is_end++) {
        struct buffer *out = begin_event(trace, is_end ? "e" : "b", piece->thread, tid,
                                         piece->event, is_end ? piece->end_ns : piece->start_ns);
        buffer_printf(out, ",\"id2\":{\"local\":\"0x%" PRIx64 "\"}", trace->spans);
        end_event(out, is_end ? "" : piece->text, is_end ? ENDING_ENDED : piece->ending);
        json_raw(trace->json, buffer_bytes(out));
    }
}

static void on_enter(void *trace, const struct zone_piece *piece)
{
    struct lane *lane = lane_of(trace, piece->thread, piece->lane);
    vector_push(&lane->starts, piece->start_ns);
}

static void on_leave(void *context, const struct zone_piece *piece)
{
    struct zone_trace *trace = context;
    struct lane *lane = lane_of(trace, piece->thread, piece->lane);
    if (piece->lane == LANE_SPANS) {
        write_span(trace, piece, lane->tid);
        return;
    }
    struct buffer *out =
        begin_event(trace, "X", piece->thread, lane->tid, piece->event, piece->start_ns);
    buffer_add_text(out, ",\"dur\":");
    add_length(out, lane, piece);
    end_event(out, piece->text, piece->ending);

    lane->starts.count -= piece->entered;
    bool starts_with_outer = lane->starts.count && vector_last(&lane->starts) == piece->start_ns;
    if (starts_with_outer) {
        vector_push(&lane->held_slices, (struct held_slice){ lane->held.count, piece->start_ns });
        buffer_add(&lane->held, out->items, out->count);
        return;
    }
    json_raw(trace->json, buffer_bytes(out));
    while (lane->held_slices.count && vector_last(&lane->held_slices).start_ns == piece->start_ns) {
        size_t offset = lane->held_slices.items[--lane->held_slices.count].offset;
        json_raw(trace->json,
                 (struct bytes){ lane->held.items + offset, lane->held.count - offset });
        lane->held.count = offset;
    }
}

static void on_mark(void *context, thread_id thread, zone_event_id event, u64 time_ns,
                    const char *text)
{
    struct zone_trace *trace = context;
    struct buffer *out =
        begin_event(trace, "I", thread, lane_of(trace, thread, LANE_BLOCKS)->tid, event, time_ns);
    buffer_add_text(out, ",\"s\":\"t\"");
    end_event(out, text, ENDING_ENDED);
    json_raw(trace->json, buffer_bytes(out));
}

static void on_counter(void *context, thread_id thread, zone_event_id event, u64 time_ns,
                       double value)
{
    struct zone_trace *trace = context;
    struct buffer *out =
        begin_event(trace, "C", thread, lane_of(trace, thread, LANE_BLOCKS)->tid, event, time_ns);
    buffer_add_text(out, ",\"args\":{\"value\":");
    json_add_exact(out, value);
    buffer_add_text(out, "}}");
    json_raw(trace->json, buffer_bytes(out));
}

void chrometrace_write_zones(struct json *json, const struct tracks *tracks, u32 first_tid)
{
    size_t lane_count = tracks->list.count * LANE_SPANS;
    struct zone_trace trace = {
        .json = json,
        .tracks = tracks,
        .lanes = alloc_zeroed(lane_count + 1, sizeof(struct lane)),
        .pids = map_of(u32, bool),
        .next_tid = first_tid,
        .heads =
            alloc_zeroed(tracks->profile->recording->zones.events.count + 1, sizeof(struct bytes)),
    };
    for (size_t i = 0; i < tracks->list.count; i++)
        map_insert(&trace.pids, &tracks->list.items[i].pid.unique, NULL);
    zone_walk(tracks->profile, &(struct zone_visitor){ &trace, on_enter, on_leave, .mark = on_mark,
                                                       .counter = on_counter });

    for (size_t i = 0; i < lane_count; i++) {
        vector_free(&trace.lanes[i].starts);
        buffer_free(&trace.lanes[i].held);
        vector_free(&trace.lanes[i].held_slices);
    }
    free(trace.lanes);
    free(trace.heads);
    map_free(&trace.pids);
    arena_free(&trace.arena);
    buffer_free(&trace.text);
}

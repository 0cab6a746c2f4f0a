// Zones in a Perfetto trace: tracks under each thread for those that nest, and under each process
// for spans and counters.
#include "analysis/zones/zone_walk.h"
#include "base/scope.h"
#include "export/perfetto/packet.h"
#include "export/timeline/lane_packer.h"

enum { TRACK_COUNTER = 8 };
enum { EVENT_CATEGORY_ID = 3, EVENT_NAME_ID = 10, EVENT_SOURCE_ID = 34, EVENT_VALUE = 44 };
enum { INSTANT = 3, COUNTER = 4 };
enum { INTERNED_CATEGORY = 1, INTERNED_NAME = 2, INTERNED_SOURCE = 4 };
enum { SOURCE_FILE = 2, SOURCE_FUNCTION = 3, SOURCE_LINE = 4 };
enum { LANE_COUNTERS = ZONE_LANE_COUNT };

#define FIRST_ZONE_UUID (1ULL << 41)

struct track_key {
    u32 lane;
    u32 owner; // A thread, or for spans and counters a process.
    zone_group_id group;
    u32 row;
};

struct zone_trace {
    struct output *out;
    const struct profile *profile;
    struct map uuids;   // By track_key.
    struct map packers; // By process and group.
    bool *interned;     // By event.
};

static u64 track_of(struct zone_trace *trace, struct track_key key, u64 time_ns)
{
    u64 *uuid = map_insert(&trace->uuids, &key, NULL);
    if (*uuid)
        return *uuid;
    *uuid = FIRST_ZONE_UUID + trace->uuids.count;
    struct buffer *bytes = &trace->out->buffer;
    struct packet packet = perfetto_begin(trace->out, time_ns, 0, PACKET_TRACK_DESCRIPTOR);
    protobuf_uint(bytes, TRACK_UUID, *uuid);
    protobuf_uint(bytes, TRACK_PARENT,
                  key.group ? perfetto_process_uuid(key.owner) : perfetto_thread_uuid(key.owner));
    protobuf_text(bytes, TRACK_NAME,
                  key.group ? zone_name(trace->profile, key.group) : zone_lane_name(key.lane));
    if (key.lane == LANE_COUNTERS)
        protobuf_text(bytes, TRACK_COUNTER, "");
    perfetto_end(trace->out, packet);
    return *uuid;
}

static struct track_key process_key(const struct zone_trace *trace, u32 lane, thread_id thread,
                                    zone_event_id event)
{
    return (struct track_key){ lane, trace->profile->recording->threads.items[thread].process,
                               zone_event_of(trace->profile, event).group, 0 };
}

// The viewer shows tracks of one name as one.
static u64 track_of_piece(struct zone_trace *trace, const struct zone_piece *piece)
{
    struct track_key key = { .lane = piece->lane, .owner = piece->thread };
    if (piece->lane == LANE_SPANS) {
        key = process_key(trace, LANE_SPANS, piece->thread, piece->event);
        key.row = lane_packer_place(map_insert(&trace->packers, &key, NULL), piece->start_ns,
                                    piece->end_ns + 1);
    }
    return track_of(trace, key, piece->start_ns);
}

static void add_entry(struct buffer *bytes, u32 field, zone_event_id id, const char *text)
{
    size_t entry = protobuf_begin(bytes, field);
    protobuf_uint(bytes, ENTRY_ID, id);
    protobuf_text(bytes, STRING_TEXT, text);
    protobuf_end(bytes, entry);
}

static void intern_event(struct zone_trace *trace, zone_event_id id, u64 time_ns)
{
    const struct tables *tables = trace->profile->tables;
    struct zone_event_row event = zone_event_of(trace->profile, id).row;
    struct buffer *bytes = &trace->out->buffer;
    struct packet packet =
        perfetto_begin(trace->out, time_ns, SEQUENCE_NEEDS_STATE, PACKET_INTERNED_DATA);
    add_entry(bytes, INTERNED_CATEGORY, id, tables_text(tables, event.subsystem));
    add_entry(bytes, INTERNED_NAME, id, tables_text(tables, event.name));
    size_t source = protobuf_begin(bytes, INTERNED_SOURCE);
    protobuf_uint(bytes, ENTRY_ID, id);
    protobuf_text(bytes, SOURCE_FILE, tables_text(tables, event.file));
    protobuf_text(bytes, SOURCE_FUNCTION, tables_text(tables, event.function));
    protobuf_uint(bytes, SOURCE_LINE, event.line);
    protobuf_end(bytes, source);
    perfetto_end(trace->out, packet);
    trace->interned[id] = true;
}

// `event` is 0 for the types that have no name.
static struct packet begin_event(struct zone_trace *trace, u32 type, u64 track, u64 time_ns,
                                 zone_event_id event)
{
    if (event && !trace->interned[event])
        intern_event(trace, event, time_ns);
    struct buffer *bytes = &trace->out->buffer;
    struct packet packet =
        perfetto_begin(trace->out, time_ns, SEQUENCE_NEEDS_STATE, PACKET_TRACK_EVENT);
    protobuf_uint(bytes, EVENT_TYPE, type);
    protobuf_uint(bytes, EVENT_TRACK, track);
    if (!event)
        return packet;
    protobuf_uint(bytes, EVENT_CATEGORY_ID, event);
    protobuf_uint(bytes, EVENT_NAME_ID, event);
    if (zone_event_of(trace->profile, event).row.file)
        protobuf_uint(bytes, EVENT_SOURCE_ID, event);
    return packet;
}

static void on_enter(void *context, const struct zone_piece *piece)
{
    struct zone_trace *trace = context;
    perfetto_end(trace->out, begin_event(trace, SLICE_BEGIN, track_of_piece(trace, piece),
                                         piece->start_ns, piece->event));
}

static void on_leave(void *context, const struct zone_piece *piece)
{
    struct zone_trace *trace = context;
    u64 track = track_of_piece(trace, piece);
    if (!piece->entered)
        perfetto_end(trace->out,
                     begin_event(trace, SLICE_BEGIN, track, piece->start_ns, piece->event));
    struct packet packet = begin_event(trace, SLICE_END, track, piece->end_ns, 0);
    perfetto_annotate(trace->out, "text", piece->text);
    perfetto_annotate(trace->out, "state", zone_ending_name(piece->ending));
    perfetto_end(trace->out, packet);
}

static void on_mark(void *context, thread_id thread, zone_event_id event, u64 time_ns,
                    const char *text)
{
    struct zone_trace *trace = context;
    u64 track =
        track_of(trace, (struct track_key){ .lane = LANE_BLOCKS, .owner = thread }, time_ns);
    struct packet packet = begin_event(trace, INSTANT, track, time_ns, event);
    perfetto_annotate(trace->out, "text", text);
    perfetto_end(trace->out, packet);
}

static void on_counter(void *context, thread_id thread, zone_event_id event, u64 time_ns,
                       double value)
{
    struct zone_trace *trace = context;
    u64 track = track_of(trace, process_key(trace, LANE_COUNTERS, thread, event), time_ns);
    struct packet packet = begin_event(trace, COUNTER, track, time_ns, 0);
    u64 bits;
    memcpy(&bits, &value, sizeof(bits));
    protobuf_fixed64(&trace->out->buffer, EVENT_VALUE, bits);
    perfetto_end(trace->out, packet);
}

void perfetto_write_zones(struct output *out, const struct tracks *tracks)
{
    const struct profile *profile = tracks->profile;
    struct zone_trace trace = {
        .out = out,
        .profile = profile,
        .uuids = map_of(struct track_key, u64),
        .packers = map_of(struct track_key, struct lane_packer),
        .interned = alloc_zeroed(profile->recording->zones.events.count + 1, sizeof(bool)),
    };
    zone_walk(profile, &(struct zone_visitor){ &trace, on_enter, on_leave, .mark = on_mark,
                                               .counter = on_counter });
    for (struct map_entry entry = { 0 }; map_next(&trace.packers, &entry);)
        lane_packer_free(entry.value);
    map_free(&trace.packers);
    map_free(&trace.uuids);
    free(trace.interned);
}

// The packets of a Perfetto trace, for the files that write one. The field numbers are those of
// protos/perfetto/trace in Perfetto's source.
#pragma once

#include "export/encode/output.h"
#include "export/encode/protobuf.h"
#include "export/timeline/tracks.h"

enum { TRACE_PACKET = 1 };
enum {
    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE_ID = 10,
    PACKET_TRACK_EVENT = 11,
    PACKET_INTERNED_DATA = 12,
    PACKET_SEQUENCE_FLAGS = 13,
    PACKET_DEFAULTS = 59,
    PACKET_TRACK_DESCRIPTOR = 60,
    PACKET_PERF_SAMPLE = 66,
};
enum { SEQUENCE_STATE_CLEARED = 1, SEQUENCE_NEEDS_STATE = 2 };
enum { TRACK_UUID = 1, TRACK_NAME = 2, TRACK_PROCESS = 3, TRACK_THREAD = 4, TRACK_PARENT = 5 };
enum { EVENT_ANNOTATION = 4, EVENT_TYPE = 9, EVENT_TRACK = 11, EVENT_NAME = 23 };
enum { SLICE_BEGIN = 1, SLICE_END = 2, ANNOTATION_TEXT = 6, ANNOTATION_NAME = 10 };
enum { ENTRY_ID = 1, STRING_TEXT = 2 };

// A packet, and the one message in it.
struct packet {
    size_t start;
    size_t message;
};

static inline u64 perfetto_process_uuid(process_id process)
{
    return 2 * (u64)process + 1;
}

static inline u64 perfetto_thread_uuid(thread_id thread)
{
    return 2 * (u64)thread;
}

static inline struct packet perfetto_begin(struct output *out, u64 time_ns, u32 flags, u32 field)
{
    output_drain(out);
    size_t start = protobuf_begin(&out->buffer, TRACE_PACKET);
    protobuf_uint(&out->buffer, PACKET_TIMESTAMP, time_ns);
    protobuf_uint(&out->buffer, PACKET_SEQUENCE_ID, 1);
    protobuf_uint(&out->buffer, PACKET_SEQUENCE_FLAGS, flags);
    return (struct packet){ start, protobuf_begin(&out->buffer, field) };
}

static inline void perfetto_end(struct output *out, struct packet packet)
{
    protobuf_end(&out->buffer, packet.message);
    protobuf_end(&out->buffer, packet.start);
}

// Adds to a track event, unless the text is empty.
static inline void perfetto_annotate(struct output *out, const char *key, const char *text)
{
    if (!*text)
        return;
    size_t annotation = protobuf_begin(&out->buffer, EVENT_ANNOTATION);
    protobuf_text(&out->buffer, ANNOTATION_NAME, key);
    protobuf_text(&out->buffer, ANNOTATION_TEXT, text);
    protobuf_end(&out->buffer, annotation);
}

// After the descriptors of the tracks' threads and processes.
void perfetto_write_zones(struct output *out, const struct tracks *tracks);

// Reads one thread's records in order of time, holding one chunk. Their events and label names are
// ids of the recording, and an event is never 0 where the record needs one. Where a chunk may be
// missing, and between files, a ZONE_GAP is put in.
//
//     struct zone_stream in = zone_stream_open(recording, thread, &codec);
//     while (zone_stream_next(&in)) ... in.record ...
//     zone_stream_free(&in);
#pragma once

#include "recording/recording.h"
#include "recording/zone_record.h"

struct zone_chunk_layout {
    u64 thread; // As the file numbers them.
    u64 unit_ns;
    u64 first_ns, last_ns; // From the file's start.
    u64 zones;
    struct cursor parts[ZONE_PART_COUNT];
};

must_use bool zone_chunk_parse(struct bytes raw, struct zone_chunk_layout *out);

struct zone_stream {
    struct zone_record record; // Its text lasts until the next.

    const struct recording *recording;
    const struct recording_file *file;
    struct chunk_codec *codec;
    size_t next_chunk, end_chunk;
    u32 damage;
    struct buffer raw;
    struct zone_chunk_layout chunk;
    u64 time_ns, last_ns;
    u64 bits; // Taken from PART_STEPS, and not yet used.
    unsigned bit_count;
};

// Streams may share a codec. The thread must have zones.
struct zone_stream zone_stream_open(const struct recording *recording, thread_id thread,
                                    struct chunk_codec *codec);

// At the end it lets go of its memory.
bool zone_stream_next(struct zone_stream *in);
void zone_stream_free(struct zone_stream *in);

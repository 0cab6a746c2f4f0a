#include "recording/zone_writer.h"

#include "base/alloc.h"
#include "base/map.h"

enum {
    // A reader holds one chunk for each thread.
    TRACK_MAX_RECORDS = 1 << 16,
    TRACK_MAX_OTHER_BYTES = 256 << 10,
    PENDING_MAX_BYTES = 4 << 20,
    TRACK_OVERHEAD_BYTES = 512,
};

// One thread's next chunk.
struct track {
    thread_id thread;
    u64 first_time, last_time; // In units.
    u64 zones;
    u64 step_bits; // The length of PART_STEPS.
    struct buffer parts[ZONE_PART_COUNT];
};

struct zone_writer {
    void (*spill)(void *context);
    void *context;
    vector(struct track) tracks;
    struct map track_numbers; // Thread -> its index in `tracks`.
    struct track *current;
    size_t pending_bytes; // An upper bound.
    bool failed;
    struct chunk_codec codec;
    struct buffer header;
    struct buffer encoded;
};

struct zone_writer *zone_writer_new(void (*spill)(void *context), void *context)
{
    struct zone_writer *zones = alloc_new(struct zone_writer);
    zones->spill = spill;
    zones->context = context;
    zones->track_numbers = map_of(thread_id, u32);
    return zones;
}

static void drop_tracks(struct zone_writer *zones)
{
    for (size_t i = 0; i < zones->tracks.count; i++) {
        for (size_t part = 0; part < ZONE_PART_COUNT; part++)
            buffer_free(&zones->tracks.items[i].parts[part]);
    }
    zones->tracks.count = 0;
    map_free(&zones->track_numbers);
    zones->current = NULL;
    zones->pending_bytes = 0;
}

void zone_writer_free(struct zone_writer *zones)
{
    if (!zones)
        return;
    drop_tracks(zones);
    vector_free(&zones->tracks);
    chunk_codec_free(&zones->codec);
    buffer_free(&zones->header);
    buffer_free(&zones->encoded);
    free(zones);
}

static void encode_track(struct zone_writer *zones, struct track *track)
{
    if (!track->parts[PART_HEADS].count)
        return;
    struct buffer *header = &zones->header;
    header->count = 0;
    buffer_add_varint(header, track->thread);
    buffer_add_varint(header, ZONE_TIME_UNIT_NS);
    buffer_add_varint(header, track->first_time);
    buffer_add_varint(header, track->last_time - track->first_time);
    buffer_add_varint(header, track->zones);

    struct bytes parts[1 + ZONE_PART_COUNT];
    track->parts[PART_STEPS].count = (track->step_bits + 7) / 8;
    for (size_t part = 0; part < ZONE_PART_COUNT; part++) {
        parts[1 + part] = buffer_bytes(&track->parts[part]);
        buffer_add_varint(header, track->parts[part].count);
        track->parts[part].count = 0;
    }
    parts[0] = buffer_bytes(header);
    zones->failed |=
        !chunk_encode_parts(&zones->codec, CHUNK_ZONES, parts, array_count(parts), &zones->encoded);
    track->first_time = track->last_time;
    track->zones = track->step_bits = 0;
}

bool zone_writer_drain(struct zone_writer *zones, struct buffer *out)
{
    for (size_t i = 0; i < zones->tracks.count; i++)
        encode_track(zones, &zones->tracks.items[i]);
    drop_tracks(zones);
    buffer_add(out, zones->encoded.items, zones->encoded.count);
    zones->encoded.count = 0;
    return !zones->failed;
}

// Makes `current` the thread's track, with room for a record.
static __attribute__((noinline)) void prepare_track(struct zone_writer *zones, thread_id thread,
                                                    u64 time)
{
    if (zones->pending_bytes > PENDING_MAX_BYTES)
        zones->spill(zones->context);
    bool added;
    u32 *number = map_insert(&zones->track_numbers, &thread, &added);
    if (added) {
        *number = (u32)zones->tracks.count;
        vector_push(&zones->tracks,
                    (struct track){ .thread = thread, .first_time = time, .last_time = time });
        zones->pending_bytes += TRACK_OVERHEAD_BYTES;
    }
    struct track *track = zones->current = &zones->tracks.items[*number];
    if (track->parts[PART_HEADS].count >= TRACK_MAX_RECORDS ||
        track->parts[PART_OTHERS].count >= TRACK_MAX_OTHER_BYTES)
        encode_track(zones, track);
}

// The highest bit of a step is implied by its width, and so is not stored.
static inline void add_step(struct track *track, u64 step, unsigned width)
{
    struct buffer *steps = &track->parts[PART_STEPS];
    size_t offset = track->step_bits / 8;
    unsigned used = track->step_bits % 8;
    vector_reserve(steps, offset + sizeof(u64));
    u64 word = (step ^ 1ULL << (width - 1)) << used | (used ? steps->items[offset] : 0);
    memcpy(steps->items + offset, &word, sizeof(word));
    track->step_bits += width - 1;
}

static inline struct track *add_head(struct zone_writer *zones, thread_id thread, u64 time_ns,
                                     unsigned head)
{
    u64 time = min_u64(time_ns / ZONE_TIME_UNIT_NS, (1ULL << ZONE_STEP_MAX_WIDTH) - 1);
    struct track *track = zones->current;
    if (!track || track->thread != thread || track->parts[PART_HEADS].count >= TRACK_MAX_RECORDS ||
        zones->pending_bytes > PENDING_MAX_BYTES) {
        prepare_track(zones, thread, time);
        track = zones->current;
    }
    if (time > track->last_time) {
        unsigned width = 64 - (unsigned)__builtin_clzll(time - track->last_time);
        add_step(track, time - track->last_time, width);
        track->last_time = time;
        head |= width;
    }
    buffer_add_byte(&track->parts[PART_HEADS], (u8)head);
    zones->pending_bytes += 8;
    return track;
}

void zone_writer_begin(struct zone_writer *zones, thread_id thread, u64 time_ns,
                       zone_event_id event)
{
    struct track *track = add_head(zones, thread, time_ns, ZONE_HEAD_BEGIN);
    buffer_add_varint(&track->parts[PART_EVENTS], event);
    track->zones++;
}

void zone_writer_end(struct zone_writer *zones, thread_id thread, u64 time_ns)
{
    add_head(zones, thread, time_ns, ZONE_HEAD_END);
}

static void add_other(struct zone_writer *zones, thread_id thread, struct zone_record record)
{
    struct track *track = add_head(zones, thread, record.time_ns, ZONE_HEAD_OTHER);
    struct buffer *others = &track->parts[PART_OTHERS];
    size_t before = others->count;
    size_t size = min_u64(record.text.size, ZONE_TEXT_MAX_SIZE);
    buffer_add_varint(others, record.op);
    buffer_add_varint(others, record.event);
    buffer_add_varint(others, record.key);
    buffer_add_varint(others, size);
    buffer_add(others, record.text.data, size);
    zones->pending_bytes += others->count - before;
    track->zones += record.op == ZONE_SPAN_BEGIN;
    if (others->count >= TRACK_MAX_OTHER_BYTES)
        zones->current = NULL;
}

void zone_writer_text(struct zone_writer *zones, thread_id thread, u64 time_ns, struct bytes text)
{
    add_other(zones, thread, (struct zone_record){ time_ns, ZONE_TEXT, .text = text });
}

void zone_writer_suspend(struct zone_writer *zones, thread_id thread, u64 time_ns, u64 key)
{
    add_other(zones, thread, (struct zone_record){ time_ns, ZONE_SUSPEND, .key = key });
}

void zone_writer_resume(struct zone_writer *zones, thread_id thread, u64 time_ns,
                        zone_event_id event, u64 key)
{
    add_other(zones, thread, (struct zone_record){ time_ns, ZONE_RESUME, event, .key = key });
}

void zone_writer_gap(struct zone_writer *zones, thread_id thread, u64 time_ns)
{
    add_other(zones, thread, (struct zone_record){ time_ns, .op = ZONE_GAP });
}

void zone_writer_mark(struct zone_writer *zones, thread_id thread, u64 time_ns, zone_event_id event,
                      struct bytes text)
{
    add_other(zones, thread, (struct zone_record){ time_ns, ZONE_MARK, event, .text = text });
}

void zone_writer_counter(struct zone_writer *zones, thread_id thread, u64 time_ns,
                         zone_event_id event, double value)
{
    u64 bits;
    memcpy(&bits, &value, sizeof(bits));
    // A round number has zeros at the low end, and a varint saves those at the high end.
    add_other(zones, thread,
              (struct zone_record){ time_ns, ZONE_COUNTER, event, .key = __builtin_bswap64(bits) });
}

void zone_writer_span_begin(struct zone_writer *zones, thread_id thread, u64 time_ns,
                            zone_event_id event, u64 key, struct bytes text)
{
    add_other(zones, thread, (struct zone_record){ time_ns, ZONE_SPAN_BEGIN, event, key, text });
}

void zone_writer_span_end(struct zone_writer *zones, thread_id thread, u64 time_ns, u64 key)
{
    add_other(zones, thread, (struct zone_record){ time_ns, ZONE_SPAN_END, .key = key });
}

void zone_writer_label(struct zone_writer *zones, thread_id thread, u64 time_ns, string_id name,
                       struct bytes value)
{
    add_other(zones, thread,
              (struct zone_record){ time_ns, ZONE_LABEL, .key = name, .text = value });
}

#include "recording/zone_stream.h"

bool zone_chunk_parse(struct bytes raw, struct zone_chunk_layout *out)
{
    struct cursor in = cursor_over(raw);
    out->thread = cursor_varint(&in);
    out->unit_ns = cursor_varint(&in);
    u64 first = cursor_varint(&in);
    u64 length = cursor_varint(&in);
    out->zones = cursor_varint(&in);
    u64 sizes[ZONE_PART_COUNT];
    for (size_t part = 0; part < ZONE_PART_COUNT; part++)
        sizes[part] = cursor_varint(&in);
    for (size_t part = 0; part < ZONE_PART_COUNT; part++)
        out->parts[part] = cursor_over(cursor_bytes(&in, sizes[part]));
    if (in.failed || !out->unit_ns || out->zones > sizes[PART_HEADS] ||
        first > TIME_MAX_NS / out->unit_ns || length > TIME_MAX_NS / out->unit_ns - first)
        return false;
    out->first_ns = first * out->unit_ns;
    out->last_ns = (first + length) * out->unit_ns;
    return true;
}

struct zone_stream zone_stream_open(const struct recording *recording, thread_id thread,
                                    struct chunk_codec *codec)
{
    const struct thread_zones *own = &recording->zones.threads.items[thread];
    return (struct zone_stream){
        .recording = recording,
        .codec = codec,
        .next_chunk = own->first_chunk,
        .end_chunk = own->end_chunk,
    };
}

// Ends the open blocks at the record before.
static bool give_gap(struct zone_stream *in)
{
    in->record = (struct zone_record){ in->record.time_ns, .op = ZONE_GAP };
    return true;
}

// False if records may be missing before it, or if it has none to give.
static bool open_chunk(struct zone_stream *in)
{
    const struct zone_chunk *next = &in->recording->zones.chunks.items[in->next_chunk++];
    const struct recording_file *file = &in->recording->files.items[next->file];
    bool follows = !in->file || (in->file == file && next->damage == in->damage);
    // Each of an agent's files stands alone, and resumes what was open when the one before ended.
    if (in->file && in->file != file && in->file->damaged_chunks == in->damage) {
        u64 end_ns = min_u64(in->file->offset_ns + in->file->duration_ns, next->first_ns);
        in->record.time_ns = max_u64(in->record.time_ns, end_ns);
    }
    if (in->file && in->file != file)
        recording_release_file(in->recording, in->file);
    in->file = file;
    in->damage = next->damage;
    in->time_ns = next->first_ns;
    in->last_ns = next->last_ns;
    in->bits = in->bit_count = 0;
    if (chunk_decode(in->codec, &next->chunk, &in->raw) &&
        zone_chunk_parse(buffer_bytes(&in->raw), &in->chunk))
        return follows;
    in->chunk = (struct zone_chunk_layout){ 0 };
    return false;
}

static bool advance_time(struct zone_stream *in, unsigned width)
{
    struct cursor *steps = &in->chunk.parts[PART_STEPS];
    unsigned stored = width - 1;
    if (width > ZONE_STEP_MAX_WIDTH)
        return false;
    for (; in->bit_count < stored && steps->at < steps->end; in->bit_count += 8)
        in->bits |= (u64)*steps->at++ << in->bit_count;
    if (in->bit_count < stored)
        return false;
    u64 step = 1ULL << stored | (in->bits & ((1ULL << stored) - 1));
    in->bits >>= stored;
    in->bit_count -= stored;

    u64 step_ns;
    if (__builtin_mul_overflow(step, in->chunk.unit_ns, &step_ns) ||
        step_ns > in->last_ns - in->time_ns)
        return false;
    in->time_ns += step_ns;
    return true;
}

static zone_event_id event_of(const struct zone_stream *in, u64 file_id)
{
    zone_event_id event = id_map_get(&in->file->zone_event_ids, file_id, 0);
    return event ? event : in->recording->zones.lost_event;
}

// An op from a later release becomes ZONE_OP_COUNT, which everyone ignores.
static bool read_other(struct zone_stream *in)
{
    struct cursor *others = &in->chunk.parts[PART_OTHERS];
    struct zone_record *record = &in->record;
    u64 op = cursor_varint(others);
    record->op = op > ZONE_END && op < ZONE_OP_COUNT ? (u32)op : ZONE_OP_COUNT;
    record->event = event_of(in, cursor_varint(others));
    record->key = cursor_varint(others);
    record->text = cursor_bytes(others, cursor_varint(others));
    record->text.size = min_u64(record->text.size, ZONE_TEXT_MAX_SIZE);
    if (op == ZONE_LABEL && record->key) {
        record->key = id_map_get(&in->file->string_ids, record->key, 0);
        record->op = record->key ? ZONE_LABEL : ZONE_OP_COUNT;
    }
    return !others->failed;
}

static bool read_record(struct zone_stream *in, u8 head)
{
    unsigned width = head & ZONE_HEAD_WIDTH_MASK;
    if (width && !advance_time(in, width))
        return false;
    in->record.time_ns = max_u64(in->record.time_ns, in->time_ns);
    switch (head - width) {
    case ZONE_HEAD_BEGIN:
        in->record.op = ZONE_BEGIN;
        in->record.event = event_of(in, cursor_varint(&in->chunk.parts[PART_EVENTS]));
        return !in->chunk.parts[PART_EVENTS].failed;
    case ZONE_HEAD_END:
        in->record.op = ZONE_END;
        return true;
    case ZONE_HEAD_OTHER:
        return read_other(in);
    default:
        return false;
    }
}

bool zone_stream_next(struct zone_stream *in)
{
    struct cursor *heads = &in->chunk.parts[PART_HEADS];
    while (heads->at == heads->end) {
        if (in->next_chunk == in->end_chunk) {
            zone_stream_free(in);
            return false;
        }
        if (!open_chunk(in))
            return give_gap(in);
    }
    if (read_record(in, *heads->at++))
        return true;
    cursor_fail(heads);
    return give_gap(in);
}

void zone_stream_free(struct zone_stream *in)
{
    buffer_free(&in->raw);
    in->chunk = (struct zone_chunk_layout){ 0 };
}

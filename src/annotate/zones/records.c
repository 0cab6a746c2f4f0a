#include "annotate/zones/records.h"

#include "base/cursor.h"
#include "stackline/layout.h"

enum { NAMES_MAX_BYTES = 512 << 20, LABELS_MAX_BYTES = 4096 };

struct named_event {
    u32 texts_offset;
    u32 line, color;
    zone_event_id row; // 0 until it has one in this recording.
};

struct long_record {
    u32 code, event;
    u64 value;
    struct bytes text;
};

void ring_names_init(struct ring_names *names)
{
    *names = (struct ring_names){ .by_id = map_of(u32, struct named_event) };
}

void ring_names_forget_rows(struct ring_names *names)
{
    memset(names->cache, 0, sizeof(names->cache));
    for (struct map_entry entry = { 0 }; map_next(&names->by_id, &entry);)
        ((struct named_event *)entry.value)->row = 0;
}

void ring_names_free(struct ring_names *names)
{
    map_free(&names->by_id);
    buffer_free(&names->texts);
}

// Returns how many words it takes, or 0 if they are not all there.
static size_t read_long_record(const u64 *words, size_t count, struct long_record *out)
{
    if (count < 3 || words[1] >> 32 > (count - 3) * sizeof(u64))
        return 0;
    *out = (struct long_record){ (u32)(words[0] & ZONE_CODE_MASK),
                                 (u32)words[1],
                                 words[2],
                                 { (const u8 *)&words[3], words[1] >> 32 } };
    return zone_long_record_words(out->text.size);
}

bool ring_names_decode(struct ring_names *names, const u64 *words, size_t count)
{
    for (size_t at = 0, size; at < count; at += size) {
        struct long_record record;
        size = read_long_record(words + at, count - at, &record);
        if (!size || record.code != CODE_NAMES || record.event > ZONE_MAX_EVENT)
            return false;
        struct cursor in = cursor_over(record.text);
        for (int i = 0; i < 4; i++)
            cursor_text(&in);
        if (in.failed || map_find(&names->by_id, &record.event))
            return false;
        if (names->texts.count > NAMES_MAX_BYTES)
            continue;
        *(struct named_event *)map_insert(&names->by_id, &record.event, NULL) =
            (struct named_event){ (u32)names->texts.count, (u32)record.value,
                                  (u32)(record.value >> 32) & 0xffffff, 0 };
        buffer_add(&names->texts, record.text.data, record.text.size);
    }
    return true;
}

static __attribute__((noinline)) zone_event_id write_event(struct ring_names *names,
                                                           struct writer *writer, u32 id)
{
    struct named_event *event = map_find(&names->by_id, &id);
    if (!event)
        return writer_zone_event(
            writer, (struct zone_event_row){ .name = writer_string(writer, "[lost symbol]") });
    if (!event->row) {
        struct cursor in = cursor_at(buffer_bytes(&names->texts), event->texts_offset);
        struct zone_event_row row = { .line = event->line, .color = event->color };
        row.subsystem = writer_string(writer, cursor_text(&in));
        row.name = writer_string(writer, cursor_text(&in));
        row.function = writer_string(writer, cursor_text(&in));
        row.file = writer_string(writer, cursor_text(&in));
        event->row = writer_zone_event(writer, row);
    }
    names->cache[id % ZONE_EVENT_CACHE_SIZE].id = id;
    return names->cache[id % ZONE_EVENT_CACHE_SIZE].row = event->row;
}

static inline zone_event_id event_row(struct ring_names *names, struct writer *writer, u32 id)
{
    if (id && names->cache[id % ZONE_EVENT_CACHE_SIZE].id == id)
        return names->cache[id % ZONE_EVENT_CACHE_SIZE].row;
    return write_event(names, writer, id);
}

static void write_labels(const struct ring_stream *stream, struct writer *writer, u64 time_ns)
{
    struct zone_writer *zones = writer_zones(writer);
    zone_writer_label(zones, stream->thread, time_ns, 0, (struct bytes){ 0 });
    for (struct cursor in = cursor_over(buffer_bytes(&stream->labels)); cursor_left(&in);) {
        const char *key = cursor_text(&in), *value = cursor_text(&in);
        if (*key && *value)
            zone_writer_label(zones, stream->thread, time_ns, writer_string(writer, key),
                              (struct bytes){ (const u8 *)value, strlen(value) });
    }
}

void ring_stream_carry(struct ring_stream *stream, struct ring_names *names, struct writer *writer)
{
    for (size_t i = 0; i < stream->open.count; i++)
        zone_writer_resume(writer_zones(writer), stream->thread, 0,
                           event_row(names, writer, stream->open.items[i] & ZONE_CODE_MASK), 0);
    if (stream->labels.count)
        write_labels(stream, writer, 0);
}

void ring_stream_free(struct ring_stream *stream)
{
    vector_free(&stream->open);
    buffer_free(&stream->labels);
}

static bool write_long_record(struct ring_stream *stream, struct ring_names *names,
                              struct writer *writer, u64 time_ns, const struct long_record *record)
{
    struct zone_writer *zones = writer_zones(writer);
    thread_id thread = stream->thread;
    double number;
    switch (record->code) {
    case CODE_RESUME:
        if (stream->open.count >= ZONE_MAX_OPEN)
            return false;
        vector_push(&stream->open, record->value);
        zone_writer_resume(zones, thread, time_ns, event_row(names, writer, record->event),
                           record->value);
        return true;
    case CODE_TEXT:
        zone_writer_text(zones, thread, time_ns, record->text);
        return true;
    case CODE_MARK:
        zone_writer_mark(zones, thread, time_ns, event_row(names, writer, record->event),
                         record->text);
        return true;
    case CODE_COUNTER:
        memcpy(&number, &record->value, sizeof(number));
        zone_writer_counter(zones, thread, time_ns, event_row(names, writer, record->event),
                            number);
        return true;
    case CODE_SPAN_BEGIN:
        zone_writer_span_begin(zones, thread, time_ns, event_row(names, writer, record->event),
                               record->value, record->text);
        return true;
    case CODE_SPAN_END:
        zone_writer_span_end(zones, thread, time_ns, record->value);
        return true;
    case CODE_LABELS:
        stream->labels.count = 0;
        buffer_add(&stream->labels, record->text.data,
                   min_u64(record->text.size, LABELS_MAX_BYTES));
        write_labels(stream, writer, time_ns);
        return true;
    default:
        return false;
    }
}

// A word holds only the low bits of its time, which is the nearest one that has them.
static inline u64 time_of(struct zone_timing now, u64 word)
{
    s64 age =
        (s64)((now.ticks << ZONE_CODE_BITS) - (word & ~(u64)ZONE_CODE_MASK)) >> ZONE_CODE_BITS;
    return zone_time_before(now, age > 0 ? (u64)age : 0);
}

bool ring_stream_decode(struct ring_stream *stream, struct ring_names *names,
                        const struct zone_sink *sink, const u64 *words, size_t count)
{
    struct zone_writer *zones = writer_zones(sink->writer);
    const struct zone_timing now = sink->now;
    const thread_id thread = stream->thread;
    for (size_t at = 0; at < count; at++) {
        u64 word = words[at], time_ns = time_of(now, word);
        u32 code = word & ZONE_CODE_MASK;
        if (code == CODE_END && stream->open.count) {
            stream->open.count--;
            zone_writer_end(zones, thread, time_ns);
        } else if (code && code <= ZONE_MAX_EVENT && stream->open.count < ZONE_MAX_OPEN) {
            vector_push(&stream->open, word);
            zone_writer_begin(zones, thread, time_ns, event_row(names, sink->writer, code));
        } else if (code == CODE_SUSPEND && stream->open.count) {
            zone_writer_suspend(zones, thread, time_ns, stream->open.items[--stream->open.count]);
        } else if (code == CODE_LABELS_LOST) {
            stream->labels.count = 0;
            write_labels(stream, sink->writer, time_ns);
        } else {
            struct long_record record;
            size_t size = read_long_record(words + at, count - at, &record);
            if (!size || !write_long_record(stream, names, sink->writer, time_ns, &record))
                return false;
            at += size - 1;
        }
    }
    return true;
}

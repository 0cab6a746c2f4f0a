#include "engine/perf_data/perf_stream.h"

#include "base/cursor.h"

enum { BLOCK_SIZE = 256 * 1024 };
enum {
    RECORD_TRACING_DATA = 66,
    RECORD_HARDWARE_TRACE = 71,
    RECORD_COMPRESSED = 81,
    RECORD_COMPRESSED_PADDED = 83,
};

struct perf_stream perf_stream_of(const struct perf_data *data)
{
    return (struct perf_stream){ .data = data, .offset = data->records_start };
}

void perf_stream_free(struct perf_stream *in)
{
    buffer_free(&in->stored.bytes);
    buffer_free(&in->unpacked.bytes);
    ZSTD_freeDStream(in->zstd);
    error_free(in->failure);
}

static size_t window_left(const struct perf_window *window)
{
    return window->bytes.count - window->used;
}

static void drop_used(struct perf_window *window)
{
    if (window->used)
        memmove(window->bytes.items, window->bytes.items + window->used, window_left(window));
    window->bytes.count -= window->used;
    window->used = 0;
}

// False if the window does not hold a whole record.
static bool take_record(struct perf_stream *in, struct perf_window *window,
                        struct perf_data_record *out)
{
    struct cursor at = cursor_at(buffer_bytes(&window->bytes), window->used);
    out->type = cursor_u32(&at);
    out->misc = cursor_u16(&at);
    u64 size = cursor_u16(&at);
    if (!at.failed && size < sizeof(struct perf_event_header))
        in->failure = perf_data_damaged("a record is shorter than its own header");
    out->body = cursor_bytes(&at, size - sizeof(struct perf_event_header));
    if (!at.failed)
        window->used += size;
    return !at.failed;
}

static void ended_inside_record(struct perf_stream *in)
{
    in->failure = in->data->is_pipe_mode ? perf_data_truncated()
                                         : perf_data_damaged("its last record is cut short");
}

// False at the end of the records.
static bool read_block(struct perf_stream *in)
{
    u64 size = min_u64(in->data->records_end - in->offset, BLOCK_SIZE);
    if (!size) {
        if (window_left(&in->stored) || window_left(&in->unpacked))
            ended_inside_record(in);
        return false;
    }
    drop_used(&in->stored);
    in->failure = perf_data_read(in->data, in->offset, size, &in->stored.bytes);
    in->offset += size;
    return true;
}

static void unpack_block(struct perf_stream *in)
{
    drop_used(&in->unpacked);
    struct buffer *bytes = &in->unpacked.bytes;
    vector_reserve(bytes, bytes->count + BLOCK_SIZE);
    ZSTD_outBuffer room = { bytes->items + bytes->count, BLOCK_SIZE, 0 };
    if (!in->zstd)
        in->zstd = ZSTD_createDStream();
    if (!in->zstd || ZSTD_isError(ZSTD_decompressStream(in->zstd, &room, &in->packed)))
        in->failure = perf_data_damaged("its compressed records cannot be unpacked");
    bytes->count += room.pos;
    in->zstd_has_more = in->packed.pos < in->packed.size || room.pos == room.size;
}

static void skip_stored(struct perf_stream *in, u64 size)
{
    u64 in_window = min_u64(size, window_left(&in->stored));
    in->stored.used += in_window;
    if (size - in_window > in->data->records_end - in->offset)
        ended_inside_record(in);
    else
        in->offset += size - in_window;
}

// Deals with the records that hold others, or that data follows. False for any other.
static bool open_wrapper(struct perf_stream *in, struct perf_data_record record)
{
    struct cursor body = cursor_over(record.body);
    if (record.type == RECORD_TRACING_DATA || record.type == RECORD_HARDWARE_TRACE) {
        skip_stored(in, record.type == RECORD_TRACING_DATA ? cursor_u32(&body) : cursor_u64(&body));
        return true;
    }
    if (record.type != RECORD_COMPRESSED && record.type != RECORD_COMPRESSED_PADDED)
        return false;
    u64 size = record.type == RECORD_COMPRESSED ? record.body.size : cursor_u64(&body);
    struct bytes packed = cursor_bytes(&body, size);
    if (body.failed)
        in->failure = perf_data_damaged("a compressed record has the wrong size");
    in->packed = (ZSTD_inBuffer){ packed.data, packed.size, 0 };
    in->zstd_has_more = packed.size;
    return true;
}

bool perf_stream_next(struct perf_stream *in, struct perf_data_record *out)
{
    while (!in->failure) {
        if (take_record(in, &in->unpacked, out))
            return true;
        if (in->failure)
            break;
        if (in->zstd_has_more) {
            unpack_block(in);
        } else if (take_record(in, &in->stored, out)) {
            if (!open_wrapper(in, *out))
                return true;
        } else if (in->failure || !read_block(in)) {
            break;
        }
    }
    return false;
}

#include "recording/chunk.h"

#include <zlib.h>
#include <zstd.h>

#define CHUNK_MARKER "\xf1SLC"

// Of compression. Bodies in parts come by the megabyte, and have few repeats to search for.
// Names and code are written once, and gain most from more effort.
enum { LEVEL = 3, PARTS_LEVEL = 1, TEXT_LEVEL = 7 };

struct chunk_header {
    char marker[4];
    u32 checksum; // Of all that follows it in the chunk.
    u32 kind;
    u32 stored_size;
    u32 raw_size;
};
_Static_assert(sizeof(struct chunk_header) == 20, "stored on disk");

static u32 chunk_checksum(const u8 *chunk, size_t stored_size)
{
    size_t skipped = offsetof(struct chunk_header, kind);
    return (u32)crc32_z(0, chunk + skipped, sizeof(struct chunk_header) - skipped + stored_size);
}

void chunk_codec_free(struct chunk_codec *codec)
{
    ZSTD_freeCCtx(codec->compressor);
    ZSTD_freeDCtx(codec->decompressor);
    *codec = (struct chunk_codec){ 0 };
}

// Returns the stored size, or 0 if it does not fit.
static size_t compress_parts(ZSTD_CCtx *compressor, int level, const struct bytes *parts,
                             size_t count, size_t raw_size, ZSTD_outBuffer out)
{
    ZSTD_CCtx_reset(compressor, ZSTD_reset_session_and_parameters);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, level);
    ZSTD_CCtx_setPledgedSrcSize(compressor, raw_size);
    for (size_t i = 0; i < count; i++) {
        ZSTD_inBuffer in = { .src = parts[i].data, .size = parts[i].size };
        if (ZSTD_compressStream2(compressor, &out, &in, i + 1 < count ? ZSTD_e_flush : ZSTD_e_end))
            return 0;
    }
    return out.pos;
}

bool chunk_encode(struct chunk_codec *codec, u32 kind, struct bytes raw, struct buffer *out)
{
    return chunk_encode_parts(codec, kind, &raw, 1, out);
}

bool chunk_encode_parts(struct chunk_codec *codec, u32 kind, const struct bytes *parts,
                        size_t count, struct buffer *out)
{
    if (!codec->compressor)
        codec->compressor = ZSTD_createCCtx();
    if (!codec->compressor)
        return false;
    bool is_text = kind == CHUNK_STRINGS || kind == CHUNK_CODE;
    int level = is_text ? TEXT_LEVEL : count > 1 ? PARTS_LEVEL : LEVEL;

    struct chunk_header header = { .kind = kind };
    for (size_t i = 0; i < count; i++)
        header.raw_size += (u32)parts[i].size;
    size_t room = ZSTD_compressBound(header.raw_size);
    vector_reserve(out, out->count + sizeof(header) + room);
    u8 *chunk = out->items + out->count;
    size_t stored_size =
        compress_parts(codec->compressor, level, parts, count, header.raw_size,
                       (ZSTD_outBuffer){ .dst = chunk + sizeof(header), .size = room });
    if (!stored_size)
        return false;

    memcpy(header.marker, CHUNK_MARKER, sizeof(header.marker));
    header.stored_size = (u32)stored_size;
    memcpy(chunk, &header, sizeof(header));
    header.checksum = chunk_checksum(chunk, stored_size);
    memcpy(chunk, &header, sizeof(header));
    out->count += sizeof(header) + stored_size;
    return true;
}

static bool starts_with(struct bytes bytes, const char *mark)
{
    return bytes.size >= strlen(mark) && memcmp(bytes.data, mark, strlen(mark)) == 0;
}

bool chunk_is_start(struct bytes bytes)
{
    return starts_with(bytes, CHUNK_MARKER);
}

bool chunk_is_file_start(struct bytes bytes)
{
    return starts_with(bytes, RECORDING_MAGIC);
}

enum chunk_status chunk_parse(struct cursor *in, struct chunk *out, size_t *budget)
{
    struct chunk_header header;
    if (cursor_left(in) < sizeof(header))
        return CHUNK_TRUNCATED;
    memcpy(&header, in->at, sizeof(header));
    if (memcmp(header.marker, CHUNK_MARKER, sizeof(header.marker)) != 0 ||
        header.raw_size > CHUNK_MAX_SIZE ||
        header.stored_size > ZSTD_compressBound(header.raw_size))
        return CHUNK_CORRUPT;
    if (cursor_left(in) - sizeof(header) < header.stored_size)
        return CHUNK_TRUNCATED;
    if (chunk_checksum(in->at, header.stored_size) != header.checksum) {
        *budget -= min_u64(*budget, header.stored_size);
        return CHUNK_CORRUPT;
    }

    cursor_skip(in, sizeof(header));
    *out = (struct chunk){ header.kind, header.raw_size, cursor_bytes(in, header.stored_size) };
    return CHUNK_OK;
}

// Moves to the next intact chunk.
static bool chunk_resynchronise(struct cursor *in, size_t *budget)
{
    while (*budget) {
        const u8 *marker = memmem(in->at + 1, cursor_left(in) - 1, CHUNK_MARKER, 4);
        if (!marker)
            break;
        in->at = marker;
        struct cursor trial = *in;
        struct chunk chunk;
        if (chunk_parse(&trial, &chunk, budget) == CHUNK_OK)
            return true;
    }
    in->at = in->end;
    return false;
}

enum chunk_status chunk_next(struct cursor *in, struct chunk *out)
{
    return chunk_next_within(in, out, &(size_t){ CHUNK_SEARCH_BUDGET });
}

enum chunk_status chunk_next_within(struct cursor *in, struct chunk *out, size_t *budget)
{
    if (!cursor_left(in))
        return CHUNK_END;
    enum chunk_status status = chunk_parse(in, out, budget);
    if (status == CHUNK_OK)
        return status;
    // A damaged size looks like a cut, until a chunk turns up behind it.
    return chunk_resynchronise(in, budget) ? CHUNK_CORRUPT : status;
}

bool chunk_decode(struct chunk_codec *codec, const struct chunk *chunk, struct buffer *raw)
{
    if (!codec->decompressor)
        codec->decompressor = ZSTD_createDCtx();
    if (!codec->decompressor)
        return false;
    vector_reserve(raw, chunk->raw_size);
    size_t size = ZSTD_decompressDCtx(codec->decompressor, raw->items, chunk->raw_size,
                                      chunk->stored.data, chunk->stored.size);
    raw->count = size == chunk->raw_size ? size : 0;
    return size == chunk->raw_size;
}

void rows_encode(const struct rows *rows, struct buffer *out)
{
    size_t count = rows_count(rows);
    buffer_add_varint(out, rows->first_id);
    buffer_add_varint(out, count);
    buffer_add_varint(out, rows->columns);
    for (size_t column = 0; column < rows->columns; column++) {
        for (size_t row = 0; row < count; row++)
            buffer_add_varint(out, rows_at(rows, row)[column]);
    }
}

bool rows_decode(struct bytes raw, struct rows *out)
{
    struct cursor in = cursor_over(raw);
    out->first_id = cursor_varint(&in);
    u64 count = cursor_varint(&in);
    u64 columns = min_u64(cursor_varint(&in), ROWS_MAX_COLUMNS);
    out->columns = ROWS_MAX_COLUMNS;
    out->cells.count = 0;
    if (in.failed || count > ROWS_MAX_COUNT || !columns || count > cursor_left(&in))
        return false;

    vector_resize(&out->cells, count * ROWS_MAX_COLUMNS);
    for (size_t column = 0; column < columns; column++) {
        for (size_t row = 0; row < count; row++)
            out->cells.items[row * ROWS_MAX_COLUMNS + column] = cursor_varint(&in);
    }
    return !in.failed;
}

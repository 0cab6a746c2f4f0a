#include "agent/delivery/request.h"

#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "base/cursor.h"
#include "base/text.h"

enum {
    PACKED_VERSION = 1,
    CHECKSUM_MAX_BYTES = 5,
    GZIP_WINDOW_BITS = 15 + 16,
    GZIP_MEMORY_LEVEL = 8
};

static u32 checksum(struct bytes bytes)
{
    return (u32)crc32_z(0, bytes.data, bytes.size);
}

static void pack_text(struct buffer *out, const char *text)
{
    buffer_add_text(out, text ? text : "");
    buffer_add_byte(out, 0);
}

void request_pack(const struct request *request, struct buffer *out)
{
    size_t start = out->count;
    buffer_add_varint(out, PACKED_VERSION);
    buffer_add_varint(out, request->plain_size);
    pack_text(out, request->query);
    pack_text(out, request->content_encoding);
    pack_text(out, request->content_type);
    buffer_add_varint(out, request->body.count);
    buffer_add(out, request->body.items, request->body.count);
    if (request->entity)
        pack_text(out, request->entity);
    buffer_add_varint(out, checksum((struct bytes){ out->items + start, out->count - start }));
}

static char *unpack_text(struct cursor *in)
{
    const char *text = cursor_text(in);
    if (!in->failed && strpbrk(text, "\r\n"))
        cursor_fail(in);
    return in->failed || !*text ? NULL : text_copy(text);
}

bool request_unpack(struct bytes packed, struct request *out)
{
    struct cursor in = cursor_over(packed);
    if (cursor_varint(&in) != PACKED_VERSION)
        return false;
    out->plain_size = cursor_varint(&in);
    out->query = unpack_text(&in);
    out->content_encoding = unpack_text(&in);
    out->content_type = unpack_text(&in);
    struct bytes body = cursor_bytes(&in, cursor_varint(&in));
    if (cursor_left(&in) > CHECKSUM_MAX_BYTES)
        out->entity = unpack_text(&in);
    struct bytes checked = { packed.data, packed.size - cursor_left(&in) };
    if (cursor_varint(&in) != checksum(checked) || in.failed || !out->content_type || !body.size)
        return false;
    buffer_add(&out->body, body.data, body.size);
    return true;
}

static void *allocate(void *context, uInt count, uInt size)
{
    return alloc_resize(NULL, count, size);
}

void request_add_gzip(struct buffer *out, struct bytes plain)
{
    z_stream stream = { .next_in = (u8 *)plain.data, .zalloc = allocate };
    deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
                 Z_DEFAULT_STRATEGY);
    stream.avail_in = (uInt)plain.size;
    stream.avail_out = (uInt)deflateBound(&stream, plain.size);
    vector_reserve(out, out->count + stream.avail_out);
    stream.next_out = out->items + out->count;
    deflate(&stream, Z_FINISH);
    out->count += stream.total_out;
    deflateEnd(&stream);
}

void request_add_zstd(struct buffer *out, struct bytes plain)
{
    size_t room = ZSTD_compressBound(plain.size);
    vector_reserve(out, out->count + room);
    size_t size = ZSTD_compress(out->items + out->count, room, plain.data, plain.size, 1);
    out->count += ZSTD_isError(size) ? 0 : size;
}

void request_free(struct request *request)
{
    free(request->query);
    free(request->content_encoding);
    free(request->content_type);
    free(request->entity);
    buffer_free(&request->body);
    *request = (struct request){ 0 };
}

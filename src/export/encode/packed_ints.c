#include "export/encode/packed_ints.h"

#include <zlib.h>

#include "base/alloc.h"
#include "base/scope.h"

enum { BLOCK_SIZE = 512 * 1024 };

static void add_base64(struct buffer *out, struct bytes bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < bytes.size; at += 3) {
        size_t size = min_u64(bytes.size - at, 3);
        u32 bits = 0;
        for (size_t i = 0; i < size; i++)
            bits |= (u32)bytes.data[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            buffer_add_byte(out, i <= size ? digits[(bits >> (18 - 6 * i)) & 63] : '=');
    }
}

static void write_block(struct packed *packed)
{
    uLongf size = compressBound(packed->varints.count);
    scoped(memory_free) u8 *compressed = alloc_resize(NULL, size, 1);
    // With that much room it can only run out of memory.
    int code =
        compress2(compressed, &size, packed->varints.items, packed->varints.count, Z_BEST_SPEED);
    packed->varints.count = 0;
    struct output *out = packed->json->out;
    if (code != Z_OK && !out->failure)
        out->failure = error_new("cannot compress %s", out->name);
    if (out->failure)
        return;

    scoped(buffer_free) struct buffer quoted = { 0 };
    buffer_add_byte(&quoted, '"');
    add_base64(&quoted, (struct bytes){ compressed, size });
    buffer_add_byte(&quoted, '"');
    json_raw(packed->json, buffer_bytes(&quoted));
}

struct packed packed_begin(struct json *json, const char *key)
{
    json_key(json, key);
    json_begin_array(json);
    return (struct packed){ .json = json };
}

void packed_add(struct packed *packed, u64 value)
{
    if (packed->varints.count >= BLOCK_SIZE)
        write_block(packed);
    buffer_add_varint(&packed->varints, value);
}

void packed_end(struct packed *packed)
{
    if (packed->varints.count)
        write_block(packed);
    json_end_array(packed->json);
    buffer_free(&packed->varints);
}

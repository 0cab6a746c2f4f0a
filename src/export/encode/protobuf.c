#include "export/encode/protobuf.h"

#include <string.h>

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_SIZED = 2 };

static void add_tag(struct buffer *out, u32 field, enum wire_type type)
{
    buffer_add_varint(out, (u64)field << 3 | type);
}

void protobuf_uint(struct buffer *out, u32 field, u64 value)
{
    add_tag(out, field, WIRE_VARINT);
    buffer_add_varint(out, value);
}

void protobuf_fixed64(struct buffer *out, u32 field, u64 value)
{
    add_tag(out, field, WIRE_FIXED64);
    for (unsigned shift = 0; shift < 64; shift += 8)
        buffer_add_byte(out, (u8)(value >> shift));
}

void protobuf_bytes(struct buffer *out, u32 field, struct bytes value)
{
    add_tag(out, field, WIRE_SIZED);
    buffer_add_varint(out, value.size);
    buffer_add(out, value.data, value.size);
}

void protobuf_text(struct buffer *out, u32 field, const char *text)
{
    protobuf_bytes(out, field, (struct bytes){ (const u8 *)text, strlen(text) });
}

// Leaves one byte for the size, which is enough for most messages. Longer ones are moved up.
size_t protobuf_begin(struct buffer *out, u32 field)
{
    add_tag(out, field, WIRE_SIZED);
    buffer_add_byte(out, 0);
    return out->count;
}

void protobuf_end(struct buffer *out, size_t start)
{
    size_t size = out->count - start;
    size_t extra = 0;
    for (size_t rest = size >> 7; rest; rest >>= 7)
        extra++;
    if (extra) {
        vector_resize(out, out->count + extra);
        memmove(out->items + start + extra, out->items + start, size);
    }
    u8 *digits = out->items + start - 1;
    for (size_t i = 0; i <= extra; i++, size >>= 7)
        digits[i] = (u8)((size & 0x7f) | (i < extra ? 0x80 : 0));
}

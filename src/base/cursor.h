// Checked reading of untrusted little-endian bytes. A read past the end sets `failed`, yields zeros
// and leaves nothing to read, so one check after a run of reads covers them all.
#pragma once

#include <string.h>

#include "base/types.h"

struct cursor {
    const u8 *at;
    const u8 *end;
    bool failed;
};

static inline struct cursor cursor_over(struct bytes bytes)
{
    return (struct cursor){ .at = bytes.data, .end = bytes.data ? bytes.data + bytes.size : NULL };
}

static inline size_t cursor_left(const struct cursor *in)
{
    return (size_t)(in->end - in->at);
}

static inline void cursor_fail(struct cursor *in)
{
    in->at = in->end;
    in->failed = true;
}

static inline struct bytes cursor_bytes(struct cursor *in, u64 size)
{
    if (size > cursor_left(in)) {
        cursor_fail(in);
        return (struct bytes){ 0 };
    }
    struct bytes bytes = { in->at, size };
    if (size)
        in->at += size;
    return bytes;
}

static inline void cursor_skip(struct cursor *in, u64 size)
{
    cursor_bytes(in, size);
}

// A cursor over the bytes from `offset` on, which has failed if there is no such offset.
static inline struct cursor cursor_at(struct bytes bytes, u64 offset)
{
    struct cursor in = cursor_over(bytes);
    cursor_skip(&in, offset);
    return in;
}

// An unsigned integer of 1 to 8 bytes.
static inline u64 cursor_uint(struct cursor *in, size_t size)
{
    u64 value = 0;
    struct bytes bytes = cursor_bytes(in, size);
    if (bytes.data)
        memcpy(&value, bytes.data, size);
    return value;
}

static inline u8 cursor_u8(struct cursor *in)
{
    return (u8)cursor_uint(in, 1);
}

static inline u16 cursor_u16(struct cursor *in)
{
    return (u16)cursor_uint(in, 2);
}

static inline u32 cursor_u32(struct cursor *in)
{
    return (u32)cursor_uint(in, 4);
}

static inline u64 cursor_u64(struct cursor *in)
{
    return cursor_uint(in, 8);
}

// Unsigned LEB128.
static inline u64 cursor_varint(struct cursor *in)
{
    u64 value = 0;
    for (unsigned shift = 0; shift < 64 && in->at < in->end; shift += 7) {
        u8 byte = *in->at++;
        value |= (u64)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return value;
    }
    cursor_fail(in);
    return 0;
}

// Signed LEB128.
static inline s64 cursor_signed_varint(struct cursor *in)
{
    const u8 *start = in->at;
    u64 value = cursor_varint(in);
    size_t bits = 7 * (size_t)(in->at - start);
    if (!in->failed && bits < 64 && in->at[-1] & 0x40)
        value |= ~0ULL << bits;
    return (s64)value;
}

// A string that ends in NUL; "" on failure.
static inline const char *cursor_text(struct cursor *in)
{
    const u8 *nul = in->at < in->end ? memchr(in->at, 0, cursor_left(in)) : NULL;
    if (!nul) {
        cursor_fail(in);
        return "";
    }
    const char *text = (const char *)in->at;
    in->at = nul + 1;
    return text;
}

// The three ways in which .NET writes a number with as few bytes as it needs.
#pragma once

#include "base/cursor.h"

// In metadata: one, two or four bytes, the highest first.
static inline u32 cursor_compressed(struct cursor *in)
{
    u32 value = cursor_u8(in), more = value < 0x80 ? 0 : value < 0xc0 ? 1 : 3;
    for (value &= more ? 0x3f : 0x7f; more; more--)
        value = value << 8 | cursor_u8(in);
    return value;
}

// The sign is the lowest bit.
static inline s32 cursor_signed_compressed(struct cursor *in)
{
    size_t before = cursor_left(in);
    u32 value = cursor_compressed(in);
    size_t size = before - cursor_left(in);
    u32 bits = size == 1 ? 6 : size == 2 ? 13 : 28;
    return (s32)(value >> 1) - (value & 1 ? 1 << bits : 0);
}

// In precompiled images: as many low bits are set as more bytes follow.
static inline u32 cursor_native_number(struct cursor *in)
{
    u32 first = cursor_u8(in), more = (u32)__builtin_ctz(~first);
    if (more >= sizeof(u32))
        return cursor_u32(in);
    return (first | (u32)cursor_uint(in, more) << 8) >> (more + 1);
}

// In the JIT's debug data: three bits in each half of a byte, the highest first.
struct nibbles {
    struct cursor in;
    u32 byte;
    bool has_half;
};

static inline u32 nibbles_number(struct nibbles *from)
{
    u32 value = 0;
    for (u32 nibble = 8; nibble & 8; value = value << 3 | (nibble & 7)) {
        from->byte = from->has_half ? from->byte >> 4 : cursor_u8(&from->in);
        from->has_half = !from->has_half;
        nibble = from->byte & 15;
    }
    return value;
}

// Bytes or text under construction: a vector of u8. All zeros is an empty buffer.
#pragma once

#include <stdarg.h>

#include "base/vector.h"

struct buffer {
    u8 *items;
    size_t count;
    size_t capacity;
};

void buffer_add(struct buffer *buffer, const void *data, size_t size);
void buffer_add_text(struct buffer *buffer, const char *text);
printf_like(2) void buffer_printf(struct buffer *buffer, const char *format, ...);
__attribute__((format(printf, 2, 0))) void buffer_vprintf(struct buffer *buffer, const char *format,
                                                          va_list args);

// value / 10^decimals, with exactly that many decimals (at most 19). Far faster than printf.
void buffer_add_decimal(struct buffer *buffer, u64 value, unsigned decimals);

// The contents with a NUL after them, valid until the next change.
const char *buffer_text(struct buffer *buffer);

void buffer_free(struct buffer *buffer);

static inline void buffer_add_byte(struct buffer *buffer, u8 byte)
{
    vector_push(buffer, byte);
}

// Unsigned LEB128.
static inline void buffer_add_varint(struct buffer *buffer, u64 value)
{
    vector_reserve(buffer, buffer->count + 10);
    for (; value > 0x7f; value >>= 7)
        buffer->items[buffer->count++] = (u8)(value | 0x80);
    buffer->items[buffer->count++] = (u8)value;
}

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){ buffer->items, buffer->count };
}

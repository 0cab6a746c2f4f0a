#include "base/buffer.h"

#include <stdio.h>
#include <string.h>

void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
    if (!size)
        return;
    vector_reserve(buffer, buffer->count + size);
    memcpy(buffer->items + buffer->count, data, size);
    buffer->count += size;
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list args)
{
    for (size_t room = 128;;) {
        vector_reserve(buffer, buffer->count + room);
        va_list copy;
        va_copy(copy, args);
        int size = vsnprintf((char *)buffer->items + buffer->count, room, format, copy);
        va_end(copy);
        if (size < 0)
            return;
        if ((size_t)size < room) {
            buffer->count += (size_t)size;
            return;
        }
        room = (size_t)size + 1;
    }
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    buffer_vprintf(buffer, format, args);
    va_end(args);
}

void buffer_add_decimal(struct buffer *buffer, u64 value, unsigned decimals)
{
    char digits[24];
    char *at = digits + sizeof(digits);
    for (unsigned place = 0; value || place <= decimals; place++, value /= 10) {
        if (place && place == decimals)
            *--at = '.';
        *--at = (char)('0' + value % 10);
    }
    buffer_add(buffer, at, (size_t)(digits + sizeof(digits) - at));
}

const char *buffer_text(struct buffer *buffer)
{
    vector_reserve(buffer, buffer->count + 1);
    buffer->items[buffer->count] = 0;
    return (const char *)buffer->items;
}

void buffer_free(struct buffer *buffer)
{
    vector_free(buffer);
}

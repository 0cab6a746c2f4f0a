#include "export/encode/json.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

static struct buffer *begin_value(struct json *json)
{
    output_drain(json->out);
    if (json->after_value)
        buffer_add_byte(&json->out->buffer, ',');
    json->after_value = true;
    return &json->out->buffer;
}

static void open_with(struct json *json, u8 bracket)
{
    buffer_add_byte(begin_value(json), bracket);
    json->after_value = false;
}

static void close_with(struct json *json, u8 bracket)
{
    buffer_add_byte(&json->out->buffer, bracket);
    json->after_value = true;
}

void json_begin_object(struct json *json)
{
    open_with(json, '{');
}

void json_end_object(struct json *json)
{
    close_with(json, '}');
}

void json_begin_array(struct json *json)
{
    open_with(json, '[');
}

void json_end_array(struct json *json)
{
    close_with(json, ']');
}

static bool needs_escape(u32 c)
{
    return c < 0x20 || c == '<' || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
           (c >= 0x2066 && c <= 0x2069);
}

void json_add_quoted(struct buffer *out, const char *text)
{
    buffer_add_byte(out, '"');
    for (struct bytes rest = { (const u8 *)text, strlen(text) }; rest.size;) {
        u32 c = 0;
        size_t size = text_decode_utf8(rest, &c);
        if (!size) {
            buffer_printf(out, "\\\\x%02x", rest.data[0]);
            size = 1;
        } else if (needs_escape(c)) {
            buffer_printf(out, "\\u%04x", c);
        } else {
            if (c == '"' || c == '\\')
                buffer_add_byte(out, '\\');
            for (size_t i = 0; i < size; i++)
                buffer_add_byte(out, rest.data[i]);
        }
        rest = (struct bytes){ rest.data + size, rest.size - size };
    }
    buffer_add_byte(out, '"');
}

void json_key(struct json *json, const char *key)
{
    json_add_quoted(begin_value(json), key);
    buffer_add_byte(&json->out->buffer, ':');
    json->after_value = false;
}

void json_text(struct json *json, const char *text)
{
    json_add_quoted(begin_value(json), text);
}

void json_uint(struct json *json, u64 value)
{
    buffer_add_decimal(begin_value(json), value, 0);
}

void json_int(struct json *json, s64 value)
{
    struct buffer *out = begin_value(json);
    if (value < 0)
        buffer_add_byte(out, '-');
    buffer_add_decimal(out, value < 0 ? 0 - (u64)value : (u64)value, 0);
}

void json_double(struct json *json, double value)
{
    if (isfinite(value))
        buffer_printf(begin_value(json), "%.9g", value);
    else
        json_null(json);
}

void json_add_exact(struct buffer *out, double value)
{
    size_t start = out->count;
    if (!isfinite(value)) {
        buffer_add_text(out, "null");
        return;
    }
    buffer_printf(out, "%.15g", value);
    if (strtod(buffer_text(out) + start, NULL) != value) {
        out->count = start;
        buffer_printf(out, "%.17g", value);
    }
}

void json_exact(struct json *json, double value)
{
    json_add_exact(begin_value(json), value);
}

void json_bool(struct json *json, bool value)
{
    buffer_add_text(begin_value(json), value ? "true" : "false");
}

void json_null(struct json *json)
{
    buffer_add_text(begin_value(json), "null");
}

void json_fixed(struct json *json, u64 value, unsigned decimals)
{
    for (; decimals && value % 10 == 0; decimals--)
        value /= 10;
    buffer_add_decimal(begin_value(json), value, decimals);
}

void json_raw(struct json *json, struct bytes value)
{
    buffer_add(begin_value(json), value.data, value.size);
}

void json_put_text(struct json *json, const char *key, const char *text)
{
    json_key(json, key);
    json_text(json, text);
}

void json_put_uint(struct json *json, const char *key, u64 value)
{
    json_key(json, key);
    json_uint(json, value);
}

void json_put_bool(struct json *json, const char *key, bool value)
{
    json_key(json, key);
    json_bool(json, value);
}

void json_put_seconds(struct json *json, const char *key, u64 duration_ns)
{
    json_key(json, key);
    json_fixed(json, duration_ns, 9);
}

void json_put_null(struct json *json, const char *key)
{
    json_key(json, key);
    json_null(json);
}

void json_put_text_or_null(struct json *json, const char *key, const char *text)
{
    if (text && *text)
        json_put_text(json, key, text);
    else
        json_put_null(json, key);
}

void json_put_uint_if(struct json *json, const char *key, bool is_known, u64 value)
{
    if (is_known)
        json_put_uint(json, key, value);
    else
        json_put_null(json, key);
}

#include "base/text.h"

#include <string.h>

#include "base/map.h"

char *text_copy(const char *text)
{
    return alloc_copy(text, strlen(text) + 1);
}

char *text_vformat(const char *format, va_list args)
{
    struct buffer out = { 0 };
    buffer_vprintf(&out, format, args);
    buffer_add_byte(&out, 0);
    return alloc_resize(out.items, out.count, 1);
}

char *text_format(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = text_vformat(format, args);
    va_end(args);
    return text;
}

u64 text_hash(const char *text)
{
    return hash_bytes(text, strlen(text));
}

bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t text_size = strlen(text);
    size_t suffix_size = strlen(suffix);
    return text_size >= suffix_size && text_equal(text + text_size - suffix_size, suffix);
}

bool text_is_any(const char *text, const char *const *others)
{
    while (*others && !text_equal(text, *others))
        others++;
    return *others;
}

bool text_starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && !text_starts_with(text, *prefixes))
        prefixes++;
    return *prefixes;
}

bool text_holds_any(const char *text, const char *const *parts)
{
    while (*parts && !strstr(text, *parts))
        parts++;
    return *parts;
}

bool text_has_word(const char *words, struct bytes word)
{
    for (const char *at = words; word.size && (at = strchr(at, ' ')); at++) {
        if (!strncmp(at + 1, (const char *)word.data, word.size) && at[1 + word.size] == ' ')
            return true;
    }
    return false;
}

char *text_trim(char *text)
{
    static const char spaces[] = " \t\r\n";
    for (size_t size = strlen(text); size && strchr(spaces, text[size - 1]); size--)
        text[size - 1] = 0;
    return text + strspn(text, spaces);
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

size_t text_decode_utf8(struct bytes text, u32 *code_point)
{
    static const u32 smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };

    if (!text.size)
        return 0;
    u8 lead = text.data[0];
    *code_point = lead;
    if (lead < 0x80)
        return 1;
    if (lead < 0xc0 || lead > 0xf4)
        return 0;

    size_t size = 2 + (lead >= 0xe0) + (lead >= 0xf0);
    if (size > text.size)
        return 0;
    u32 value = lead & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((text.data[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (text.data[i] & 0x3f);
    }
    if (value < smallest[size] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *code_point = value;
    return size;
}

void text_add_code_point(struct buffer *out, u32 code_point)
{
    static const u8 leads[] = { 0, 0xc0, 0xe0, 0xf0 };

    unsigned tail = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    buffer_add_byte(out, (u8)(leads[tail] | code_point >> 6 * tail));
    while (tail--)
        buffer_add_byte(out, (u8)(0x80 | (code_point >> 6 * tail & 0x3f)));
}

static bool is_nul(u32 c)
{
    return c == 0;
}

static bool is_unprintable(u32 c)
{
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
           (c >= 0x2066 && c <= 0x2069) || c == 0xfffe || c == 0xffff;
}

static void add_escaped(struct buffer *out, struct bytes raw, bool (*needs_escape)(u32))
{
    size_t plain = 0;
    for (size_t at = 0; at < raw.size;) {
        u32 c = 0;
        size_t size = text_decode_utf8((struct bytes){ raw.data + at, raw.size - at }, &c);
        if (size && !needs_escape(c)) {
            at += size;
            continue;
        }
        buffer_add(out, raw.data + plain, at - plain);
        if (size > 1)
            buffer_printf(out, "\\u%04x", c);
        else
            buffer_printf(out, "\\x%02x", raw.data[at]);
        at += size ? size : 1;
        plain = at;
    }
    if (plain < raw.size)
        buffer_add(out, raw.data + plain, raw.size - plain);
}

void text_add_utf8(struct buffer *out, struct bytes raw)
{
    add_escaped(out, raw, is_nul);
}

void text_add_printable(struct buffer *out, const char *text)
{
    add_escaped(out, (struct bytes){ (const u8 *)text, strlen(text) }, is_unprintable);
}

void text_add_replacing(struct buffer *out, struct bytes text, u8 byte, const char *replacement)
{
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == byte)
            buffer_add_text(out, replacement);
        else
            buffer_add_byte(out, text.data[i]);
    }
}

void text_add_hex(struct buffer *out, struct bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        buffer_printf(out, "%02x", bytes.data[i]);
}

struct bytes text_cut(struct bytes text, size_t limit, struct buffer *room)
{
    if (text.size <= limit)
        return text;
    size_t size = limit - strlen("...");
    for (int i = 0; i < 3 && (text.data[size] & 0xc0) == 0x80; i++)
        size--;
    room->count = 0;
    buffer_add(room, text.data, size);
    buffer_add_text(room, "...");
    return buffer_bytes(room);
}

void text_add_quoted(struct buffer *out, const char *text)
{
    const char *plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%";
    if (*text && !text[strspn(text, plain)]) {
        buffer_add_text(out, text);
        return;
    }
    buffer_add_byte(out, '\'');
    text_add_replacing(out, (struct bytes){ (const u8 *)text, strlen(text) }, '\'', "'\\''");
    buffer_add_byte(out, '\'');
}

bool text_number_after(const char *text, const char *key, int base, u64 *out)
{
    const char *at = strstr(text, key);
    *out = at ? strtoull(at + strlen(key), NULL, base) : 0;
    return at;
}

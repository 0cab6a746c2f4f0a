#include "base/scope.h"
#include "base/text.h"
#include "runtime/python/inspect/show.h"

// Controls, odd spaces, marks of direction, surrogates and private characters.
static bool is_invisible(u32 c)
{
    return c < ' ' || (c >= 0x7f && c <= 0xa0) || c == 0xad || (c >= 0x2000 && c <= 0x200f) ||
           (c >= 0x2028 && c <= 0x202f) || (c >= 0x205f && c <= 0x206f) ||
           (c >= 0xd800 && c <= 0xf8ff) || c == 0xfeff || c >= 0xe0000;
}

static void add_character(struct buffer *out, u32 c, char quote, bool only_ascii)
{
    if (c == '\\' || c == (u32)quote)
        buffer_printf(out, "\\%c", c);
    else if (c == '\n' || c == '\r' || c == '\t')
        buffer_add_text(out, c == '\n' ? "\\n" : c == '\r' ? "\\r" : "\\t");
    else if (!is_invisible(c) && !(only_ascii && c > 0x7f))
        text_add_code_point(out, c);
    else
        buffer_printf(out, c <= 0xff ? "\\x%02x" : c <= 0xffff ? "\\u%04x" : "\\U%08x", c);
}

static void add_quoted(struct show *show, const u32_vector *start, u64 length, const char *prefix)
{
    size_t count = min_u64(start->count, length);
    bool has_single = false, has_double = false;
    for (size_t i = 0; i < count; i++) {
        has_single |= start->items[i] == '\'';
        has_double |= start->items[i] == '"';
    }
    char quote = has_single && !has_double ? '"' : '\'';
    buffer_printf(show->out, "%s%c", prefix, quote);
    size_t shown = 0;
    for (; shown < count && room(show); shown++)
        add_character(show->out, start->items[shown], quote, *prefix || is_python_2(show));
    buffer_printf(show->out, "%c%s", quote, shown < length ? "..." : "");
}

bool show_str(struct show *show, u64 object)
{
    scoped(vector_release) u32_vector start = { 0 };
    vector_resize(&start, room(show) + 1);
    u64 length;
    if (!python_read_characters(show->heap, object, start.items, start.count, &length))
        return false;
    add_quoted(show, &start, length, "");
    return true;
}

// Of 2.7: a length, and a pointer to the characters.
bool show_unicode(struct show *show, u64 object)
{
    const struct python_row *row = show->heap->row;
    u64 length = field(show, object, row->object_size);
    scoped(vector_release) u32_vector start = { 0 };
    vector_resize(&start, min_u64(length, room(show) + 1));
    if (!is_python_2(show) ||
        !python_read_units(show->heap, field(show, object, row->object_size + 8),
                           row->inside.unicode_width, start.items, start.count))
        return false;
    add_quoted(show, &start, length, "u");
    return true;
}

bool show_bytes(struct show *show, u64 object)
{
    const struct python_layout *layout = &show->heap->row->layout;
    u64 length = field(show, object, layout->object_length);
    scoped(vector_release) u32_vector start = { 0 };
    for (u8 byte; start.count < min_u64(length, room(show));) {
        if (!memory_read(show->heap->memory, object + layout->bytes_data + start.count, &byte, 1))
            return false;
        vector_push(&start, byte);
    }
    add_quoted(show, &start, length, "b");
    return true;
}

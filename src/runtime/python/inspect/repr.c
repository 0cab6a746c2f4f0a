#include "runtime/python/inspect/repr.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/scope.h"
#include "base/text.h"

enum { TYPE_NAME_SIZE = 96, TYPE_ON_HEAP = 1 << 9, MAX_BASES = 16 };
enum { MAX_DEPTH = 6, MAX_SET_SLOTS = 1 << 16 };
enum { DIGIT_BITS = 30, MAX_DIGITS = 16 };

struct show {
    const struct python_heap *heap;
    struct buffer *out;
    size_t end;             // The size of `out` from which on all is left out.
    u64 parents[MAX_DEPTH]; // The containers that are being shown.
    size_t depth;
};

static void show_object(struct show *show, u64 object);

static u64 field(const struct show *show, u64 object, u32 offset)
{
    return python_read_field(show->heap, object, offset);
}

static bool is_python_2(const struct show *show)
{
    return show->heap->row->minor == PYTHON_2;
}

static size_t room(const struct show *show)
{
    return show->end - min_u64(show->end, show->out->count);
}

// Byte by byte, since the name may end where its mapping does.
static bool read_type_name(const struct python_heap *heap, u64 type, char out[TYPE_NAME_SIZE])
{
    u64 name = python_read_field(heap, type, heap->row->layout.type_name);
    memset(out, 0, TYPE_NAME_SIZE);
    for (size_t i = 0; name && i < TYPE_NAME_SIZE - 1; i++) {
        if (!memory_read(heap->memory, name + i, &out[i], 1))
            return false;
        if (!out[i])
            break;
    }
    return *out;
}

bool python_value_is_a(const struct python_heap *heap, u64 object, const char *type_name)
{
    u64 type = python_read_field(heap, object, heap->row->layout.object_type);
    char name[TYPE_NAME_SIZE];
    for (int i = 0; i < MAX_BASES && read_type_name(heap, type, name); i++) {
        if (text_equal(name, type_name))
            return true;
        type = python_read_field(heap, type, heap->row->inside.type_base);
    }
    return false;
}

struct integer {
    bool negative;
    u64 count;
    u32 digits[MAX_DIGITS]; // Lowest first. Not read if there are more.
};

static bool read_integer(const struct python_heap *heap, u64 object, struct integer *out)
{
    u64 size, header = object + heap->row->object_size;
    if (!memory_read(heap->memory, header, &size, sizeof(size)))
        return false;
    *out = (struct integer){ .negative = (s64)size < 0, .count = (s64)size < 0 ? -size : size };
    if (heap->row->minor >= 12)
        *out = (struct integer){ .negative = (size & 3) == 2, .count = size >> 3 };
    return !out->count || out->count > MAX_DIGITS ||
           memory_read(heap->memory, header + 8, out->digits, out->count * sizeof(u32));
}

bool python_value_u64(const struct python_heap *heap, u64 object, u64 *out)
{
    if (!python_value_is_a(heap, object, "int"))
        return false;
    if (heap->row->minor == PYTHON_2)
        return memory_read(heap->memory, object + heap->row->object_size, out, sizeof(*out));
    struct integer number;
    if (!read_integer(heap, object, &number) || number.negative || number.count > 3 ||
        number.digits[2] >> (64 - 2 * DIGIT_BITS))
        return false;
    *out = number.digits[0] | (u64)number.digits[1] << DIGIT_BITS |
           (u64)number.digits[2] << 2 * DIGIT_BITS;
    return true;
}

// Returns the remainder.
static u32 divide_by_ten(struct integer *number)
{
    u64 rest = 0;
    for (u64 i = number->count; i--;) {
        rest = rest << DIGIT_BITS | (number->digits[i] & ((1U << DIGIT_BITS) - 1));
        number->digits[i] = (u32)(rest / 10);
        rest %= 10;
    }
    while (number->count && !number->digits[number->count - 1])
        number->count--;
    return (u32)rest;
}

static bool show_long(struct show *show, u64 object)
{
    struct integer number;
    if (!read_integer(show->heap, object, &number))
        return false;
    if (number.count > MAX_DIGITS) {
        buffer_printf(show->out, "<int of over %lu bits>", (number.count - 1) * DIGIT_BITS);
        return true;
    }
    char text[MAX_DIGITS * 10] = "";
    char *at = text + sizeof(text) - 1;
    do
        *--at = (char)('0' + divide_by_ten(&number));
    while (number.count);
    buffer_printf(show->out, "%s%s%s", number.negative ? "-" : "", at,
                  is_python_2(show) ? "L" : "");
    return true;
}

static bool show_int(struct show *show, u64 object)
{
    if (!is_python_2(show))
        return show_long(show, object);
    buffer_printf(show->out, "%ld", (s64)field(show, object, show->heap->row->object_size));
    return true;
}

static bool show_bool(struct show *show, u64 object)
{
    struct integer number;
    if (!read_integer(show->heap, object, &number))
        return false;
    buffer_add_text(show->out, number.count ? "True" : "False");
    return true;
}

static bool show_none(struct show *show, u64 object)
{
    buffer_add_text(show->out, "None");
    return true;
}

// With the fewest digits that give the same number back.
static bool show_float(struct show *show, u64 object)
{
    double value;
    if (!memory_read(show->heap->memory, object + show->heap->row->object_size, &value, 8))
        return false;
    if (!isfinite(value)) {
        buffer_add_text(show->out, isnan(value) ? "nan" : value < 0 ? "-inf" : "inf");
        return true;
    }
    char text[32];
    int decimals = -1;
    do
        snprintf(text, sizeof(text), "%.*e", ++decimals, value);
    while (decimals < 16 && strtod(text, NULL) != value);
    int exponent = (int)strtol(strchr(text, 'e') + 1, NULL, 10);
    if (exponent < -4 || exponent >= 16)
        buffer_add_text(show->out, text);
    else
        buffer_printf(show->out, "%.*f", decimals > exponent ? decimals - exponent : 1, value);
    return true;
}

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

static bool show_str(struct show *show, u64 object)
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
static bool show_unicode(struct show *show, u64 object)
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

static bool show_bytes(struct show *show, u64 object)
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

// Whether there is room for the item with that index.
static bool begin_item(struct show *show, u64 index)
{
    if (!room(show))
        return false;
    buffer_add_text(show->out, index ? ", " : "");
    return true;
}

static void end_items(struct show *show, u64 shown, u64 count, const char *bracket)
{
    if (shown < count)
        buffer_add_text(show->out, shown ? ", ..." : "...");
    buffer_add_text(show->out, bracket);
}

static u64 show_array(struct show *show, u64 items, u64 count)
{
    u64 shown = 0;
    for (; shown < count && begin_item(show, shown); shown++)
        show_object(show, field(show, items + 8 * shown, 0));
    return shown;
}

static bool show_list(struct show *show, u64 object)
{
    const struct python_row *row = show->heap->row;
    u64 count = field(show, object, row->layout.object_length);
    buffer_add_byte(show->out, '[');
    end_items(show, show_array(show, field(show, object, row->inside.list_items), count), count,
              "]");
    return true;
}

static bool show_tuple(struct show *show, u64 object)
{
    const struct python_row *row = show->heap->row;
    u64 count = field(show, object, row->layout.object_length);
    buffer_add_byte(show->out, '(');
    u64 shown = show_array(show, object + row->inside.tuple_items, count);
    end_items(show, shown, count, count == 1 && shown ? ",)" : ")");
    return true;
}

static bool show_dict(struct show *show, u64 object)
{
    u64 count = field(show, object, show->heap->row->inside.dict_used);
    size_t limit = min_u64(count, room(show) / 4 + 1);
    scoped(memory_free) struct python_item *items = alloc_zeroed(limit + 1, sizeof(*items));
    size_t found = python_dict_items(show->heap, object, items, limit);
    buffer_add_byte(show->out, '{');
    size_t shown = 0;
    for (; shown < found && begin_item(show, shown); shown++) {
        show_object(show, items[shown].key);
        buffer_add_text(show->out, ": ");
        show_object(show, items[shown].value);
    }
    end_items(show, shown, count, "}");
    return true;
}

// Before 3.5 only its key shows that a member has been removed.
static bool is_removed(const struct show *show, u64 key, u64 hash)
{
    if (show->heap->row->minor >= 5)
        return hash == ~0ULL;
    if (!is_python_2(show))
        return python_value_is_a(show->heap, key, "<dummy key> type");
    return python_string_equals(show->heap, key, "<dummy key>");
}

static void show_members(struct show *show, u64 object)
{
    const struct python_inside *inside = &show->heap->row->inside;
    u64 count = field(show, object, inside->set_used);
    u64 table = field(show, object, inside->set_table);
    u64 last = min_u64(field(show, object, inside->set_mask), MAX_SET_SLOTS);
    buffer_add_byte(show->out, is_python_2(show) ? '[' : '{');
    u64 shown = 0;
    for (u64 slot = 0; slot <= last && shown < count; slot++) {
        u64 entry[2];
        if (!memory_read(show->heap->memory, table + slot * sizeof(entry), entry, sizeof(entry)))
            break;
        u64 key = entry[!!inside->set_key], hash = entry[!inside->set_key];
        if (!key || is_removed(show, key, hash))
            continue;
        if (!begin_item(show, shown))
            break;
        show_object(show, key);
        shown++;
    }
    end_items(show, shown, count, is_python_2(show) ? "]" : "}");
}

static bool show_as_call(struct show *show, u64 object, const char *type)
{
    buffer_printf(show->out, "%s(", type);
    if (is_python_2(show) || field(show, object, show->heap->row->inside.set_used))
        show_members(show, object);
    buffer_add_byte(show->out, ')');
    return true;
}

static bool show_set(struct show *show, u64 object)
{
    if (is_python_2(show) || !field(show, object, show->heap->row->inside.set_used))
        return show_as_call(show, object, "set");
    show_members(show, object);
    return true;
}

static bool show_frozenset(struct show *show, u64 object)
{
    return show_as_call(show, object, "frozenset");
}

static const struct builtin {
    const char *name;
    bool (*show)(struct show *show, u64 object);
    const char *elided; // For a container that is inside itself, or too deep.
} builtins[] = {
    { "NoneType", show_none, NULL },
    { "bool", show_bool, NULL },
    { "int", show_int, NULL },
    { "long", show_long, NULL },
    { "unicode", show_unicode, NULL },
    { "float", show_float, NULL },
    { "str", show_str, NULL },
    { "bytes", show_bytes, NULL },
    { "list", show_list, "[...]" },
    { "tuple", show_tuple, "(...)" },
    { "dict", show_dict, "{...}" },
    { "set", show_set, "{...}" },
    { "frozenset", show_frozenset, "frozenset(...)" },
};

static bool show_builtin(struct show *show, const struct builtin *builtin, u64 object)
{
    if (!builtin->elided)
        return builtin->show(show, object);
    bool elide = show->depth == MAX_DEPTH;
    for (size_t i = 0; i < show->depth; i++)
        elide |= show->parents[i] == object;
    if (elide) {
        buffer_add_text(show->out, builtin->elided);
        return true;
    }
    show->parents[show->depth++] = object;
    bool shown = builtin->show(show, object);
    show->depth--;
    return shown;
}

static void show_object(struct show *show, u64 object)
{
    const struct python_row *row = show->heap->row;
    u64 type = field(show, object, row->layout.object_type);
    char name[TYPE_NAME_SIZE];
    if (!read_type_name(show->heap, type, name)) {
        buffer_add_text(show->out, "<unreadable>");
        return;
    }
    // A class of the program's may have any name.
    bool is_builtin = !(field(show, type, row->type_flags) & TYPE_ON_HEAP);
    for (size_t i = 0; is_builtin && i < array_count(builtins); i++) {
        if (text_equal(name, builtins[i].name) && show_builtin(show, &builtins[i], object))
            return;
    }
    buffer_printf(show->out, "<%s at 0x%lx>", name, object);
}

void python_value_show(const struct python_heap *heap, u64 object, size_t limit, struct buffer *out)
{
    struct show show = { .heap = heap, .out = out, .end = out->count + limit };
    show_object(&show, object);
}

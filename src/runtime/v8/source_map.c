#include "runtime/v8/source_map.h"

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/scope.h"
#include "base/text.h"

enum { SEGMENT_FIELDS = 5 };

int base64_digit(u32 character)
{
    if (character - 'A' < 26)
        return (int)(character - 'A');
    if (character - 'a' < 26)
        return (int)(character - 'a') + 26;
    if (character - '0' < 10)
        return (int)(character - '0') + 52;
    return character == '+' ? 62 : character == '/' ? 63 : -1;
}

// The next byte of JSON that is no white space, which is not taken. 0 at the end.
static u8 peek(struct cursor *in)
{
    while (cursor_left(in) && *in->at <= ' ')
        in->at++;
    return cursor_left(in) ? *in->at : 0;
}

static bool accept(struct cursor *in, u8 byte)
{
    bool is_there = peek(in) == byte;
    cursor_skip(in, is_there);
    return is_there;
}

static void expect(struct cursor *in, u8 byte)
{
    if (!accept(in, byte))
        cursor_fail(in);
}

// What stands between the quotes.
static struct bytes take_string(struct cursor *in)
{
    expect(in, '"');
    const u8 *start = in->at;
    for (u8 byte; !in->failed && (byte = cursor_u8(in)) != '"';)
        cursor_skip(in, byte == '\\');
    return in->failed ? (struct bytes){ 0 } : (struct bytes){ start, (size_t)(in->at - start) - 1 };
}

static void skip_value(struct cursor *in)
{
    size_t depth = 0;
    for (u8 byte; (byte = peek(in)) && (depth || !strchr(",]}", byte));) {
        depth += (size_t)((byte == '[' || byte == '{') - (byte == ']' || byte == '}'));
        if (byte == '"')
            take_string(in);
        else
            cursor_skip(in, 1);
    }
}

static u32 take_code_unit(struct cursor *in)
{
    char digits[5] = { 0 };
    for (size_t i = 0; i < 4; i++)
        digits[i] = (char)cursor_u8(in);
    return strtoul(digits, NULL, 16) & 0xffff;
}

// Anything but a string counts as "".
static u32 take_text(struct cursor *json, struct interner *texts)
{
    if (peek(json) != '"') {
        skip_value(json);
        return 0;
    }
    scoped(buffer_free) struct buffer text = { 0 };
    for (struct cursor in = cursor_over(take_string(json)); cursor_left(&in);) {
        u8 byte = cursor_u8(&in);
        bool is_escaped = byte == '\\';
        if (is_escaped)
            byte = cursor_u8(&in);
        if (!is_escaped || byte != 'u') {
            buffer_add_byte(&text, is_escaped && strchr("bfnrt", byte) ? ' ' : byte);
            continue;
        }
        u32 code = take_code_unit(&in);
        if ((code & 0xfc00) == 0xd800 && cursor_u16(&in) == ('\\' | 'u' << 8))
            code = 0x10000 + ((code & 0x3ff) << 10 | (take_code_unit(&in) & 0x3ff));
        text_add_code_point(&text, code);
    }
    return interner_add(texts, text.items, text.count);
}

static void take_sources(struct cursor *in, struct source_map *map)
{
    expect(in, '[');
    if (accept(in, ']'))
        return;
    do
        vector_push(&map->sources, take_text(in, &map->texts));
    while (accept(in, ','));
    expect(in, ']');
}

// A signed number, in digits of five bits.
static u32 take_vlq(struct cursor *in)
{
    u64 value = 0;
    for (u32 shift = 0; shift < 35; shift += 5) {
        u8 byte = cursor_u8(in);
        int digit = base64_digit(byte == '\\' ? cursor_u8(in) : byte);
        if (digit < 0)
            break;
        value |= (u64)(digit & 31) << shift;
        if (digit < 32)
            return (u32)(value & 1 ? -(value >> 1) : value >> 1);
    }
    cursor_fail(in);
    return 0;
}

static int compare_segments(const void *a, const void *b)
{
    const struct map_segment *x = a, *y = b;
    return compare_u64((u64)x->line << 32 | x->column, (u64)y->line << 32 | y->column);
}

// Each field of a segment is the difference from the last: column, source, line, column and name.
static bool decode_mappings(struct source_map *map, struct bytes mappings)
{
    struct cursor in = cursor_over(mappings);
    u32 fields[SEGMENT_FIELDS] = { 0 }, line = 0;
    bool is_sorted = true;
    while (cursor_left(&in)) {
        if (*in.at == ';' || *in.at == ',') {
            line += *in.at == ';';
            fields[0] = *in.at++ == ';' ? 0 : fields[0];
            continue;
        }
        u32 count = 0;
        while (count < SEGMENT_FIELDS && cursor_left(&in) && *in.at != ';' && *in.at != ',')
            fields[count++] += take_vlq(&in);
        if (count != 1 && (count < 4 || fields[1] >= map->sources.count || (s32)fields[2] < 0))
            return false;
        struct map_segment segment = {
            line, fields[0], { count == 1 ? NO_SOURCE : fields[1], fields[2], fields[3] }
        };
        is_sorted &=
            !map->segments.count || compare_segments(&vector_last(&map->segments), &segment) <= 0;
        vector_push(&map->segments, segment);
    }
    if (!is_sorted)
        vector_sort(&map->segments, compare_segments);
    return !in.failed;
}

static bool is_key(struct bytes key, const char *name)
{
    return key.size == strlen(name) && !memcmp(key.data, name, key.size);
}

bool source_map_parse(struct source_map *map, struct bytes json)
{
    struct cursor in = cursor_over(json);
    struct bytes mappings = { 0 };
    // It may start with a byte order mark, or with a line that keeps it from being run.
    while (cursor_left(&in) && *in.at != '{')
        in.at++;
    expect(&in, '{');
    do {
        struct bytes key = take_string(&in);
        expect(&in, ':');
        if (is_key(key, "mappings"))
            mappings = take_string(&in);
        else if (is_key(key, "sources"))
            take_sources(&in, map);
        else if (is_key(key, "sourceRoot"))
            map->source_root = take_text(&in, &map->texts);
        else
            skip_value(&in);
    } while (accept(&in, ','));
    expect(&in, '}');
    if (!in.failed && mappings.size && decode_mappings(map, mappings))
        return true;
    source_map_free(map);
    return false;
}

struct mapped_place source_map_find(const struct source_map *map, u32 line, u32 column)
{
    struct map_segment wanted = { .line = line, .column = column };
    size_t first = 0;
    for (size_t end = map->segments.count; first < end;) {
        size_t middle = (first + end) / 2;
        if (compare_segments(&map->segments.items[middle], &wanted) <= 0)
            first = middle + 1;
        else
            end = middle;
    }
    return first && map->segments.items[first - 1].line == line
               ? map->segments.items[first - 1].original
               : (struct mapped_place){ .source = NO_SOURCE };
}

void source_map_free(struct source_map *map)
{
    vector_free(&map->segments);
    vector_free(&map->sources);
    interner_free(&map->texts);
    *map = (struct source_map){ 0 };
}

#include "runtime/python/line_table.h"

#include "base/cursor.h"

enum { FORM_SAME_LINE = 10, FORM_NO_COLUMNS = 13, FORM_LONG = 14, FORM_NONE = 15 };

static void add_range(python_line_ranges *out, u32 end, s64 line)
{
    u32 shown = line > 0 && line <= INT32_MAX ? (u32)line : 0;
    if (end == (out->count ? vector_last(out).end : 0))
        return;
    if (out->count && vector_last(out).line == shown)
        vector_last(out).end = end;
    else
        vector_push(out, (struct python_line_range){ end, shown });
}

// Up to 3.9: pairs of a step in the bytecode and then a step in the line, which has a sign
// from 3.6.
static void decode_lnotab(struct cursor in, s64 line, bool is_signed, python_line_ranges *out)
{
    for (u32 end = 0; cursor_left(&in) >= 2;) {
        end += cursor_u8(&in);
        add_range(out, end, line);
        u8 step = cursor_u8(&in);
        line += is_signed ? (s8)step : step;
    }
    add_range(out, UINT32_MAX, line);
}

// 3.10: pairs of a range's size and the step to its line.
static void decode_linetable(struct cursor in, s64 line, python_line_ranges *out)
{
    for (u32 end = 0; cursor_left(&in) >= 2;) {
        end += cursor_u8(&in);
        s8 step = (s8)cursor_u8(&in);
        line += step == INT8_MIN ? 0 : step;
        add_range(out, end, step == INT8_MIN ? 0 : line);
    }
}

// Six bits a byte, lowest first.
static u64 read_number(struct cursor *in)
{
    u64 value = 0;
    for (unsigned shift = 0; shift < 36; shift += 6) {
        u8 byte = cursor_u8(in);
        value |= (u64)(byte & 63) << shift;
        if (!(byte & 64))
            break;
    }
    return value;
}

// The sign is in the lowest bit.
static s64 read_line_step(struct cursor *in)
{
    u64 value = read_number(in);
    return value & 1 ? -(s64)(value >> 1) : (s64)(value >> 1);
}

// From 3.11: entries of which only the first byte has its top bit set. The rest are mostly columns.
static void decode_locations(struct cursor in, s64 line, python_line_ranges *out)
{
    for (u32 end = 0; cursor_left(&in);) {
        u8 head = cursor_u8(&in);
        if (!(head & 0x80))
            continue;
        unsigned form = head >> 3 & 15;
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            line += read_line_step(&in);
        else if (form > FORM_SAME_LINE && form != FORM_NONE)
            line += form - FORM_SAME_LINE;
        if (in.failed)
            return;
        end += 2 * ((head & 7U) + 1);
        add_range(out, end, form == FORM_NONE ? 0 : line);
    }
}

void python_lines_decode(u32 minor, struct bytes table, u32 first_line, python_line_ranges *out)
{
    if (minor < 10)
        decode_lnotab(cursor_over(table), first_line, minor >= 6, out);
    else if (minor == 10)
        decode_linetable(cursor_over(table), first_line, out);
    else
        decode_locations(cursor_over(table), first_line, out);
}

u32 python_lines_column(u32 minor, struct bytes table)
{
    u64 rightmost = 0;
    s64 line = 0;
    for (struct cursor in = cursor_over(table); minor >= 11 && cursor_left(&in);) {
        u8 head = cursor_u8(&in);
        unsigned form = head >> 3 & 15;
        if (!(head & 0x80) || form == FORM_NONE)
            continue;
        u64 column = 0; // From 1.
        if (form < FORM_SAME_LINE) {
            column = 1 + 8 * form + (cursor_u8(&in) >> 4 & 7);
        } else if (form < FORM_NO_COLUMNS) {
            line += form - FORM_SAME_LINE;
            column = 1 + cursor_u8(&in);
        } else {
            line += read_line_step(&in);
            if (form == FORM_LONG) {
                read_number(&in); // How many lines it spans.
                column = read_number(&in);
            }
        }
        if (!line && !in.failed)
            rightmost = max_u64(rightmost, column);
    }
    return (u32)rightmost;
}

u32 python_lines_find(const struct python_line_range *ranges, size_t count, u32 offset)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ranges[middle].end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count ? ranges[low].line : 0;
}

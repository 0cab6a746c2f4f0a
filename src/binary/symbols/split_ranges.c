#include "binary/symbols/split_ranges.h"

#include <dwarf.h>

#include "binary/symbols/dwarf_handle.h"

// The header is followed by the offsets of the lists, which count from there.
static struct cursor list_of_index(struct bytes lists, u64 index)
{
    struct cursor table = cursor_over(lists);
    bool is_wide = cursor_u32(&table) == UINT32_MAX;
    cursor_skip(&table, is_wide ? 16 : 8);
    struct cursor entry = table;
    cursor_skip(&entry, min_u64(index, UINT32_MAX) * (is_wide ? sizeof(u64) : sizeof(u32)));
    cursor_skip(&table, is_wide ? cursor_u64(&entry) : cursor_u32(&entry));
    return entry.failed ? entry : table;
}

struct range_reader split_ranges_open(const struct split_ranges *unit, Dwarf_Attribute *list)
{
    u64 value = dwarf_handle_offset(list);
    struct cursor in = list->form == DW_FORM_rnglistx ? list_of_index(unit->lists, value)
                                                      : cursor_at(unit->lists, value);
    return (struct range_reader){ unit, in, unit->base };
}

static u64 read_indexed(struct range_reader *reader)
{
    u64 index = min_u64(cursor_varint(&reader->in), UINT32_MAX);
    struct cursor in = cursor_at(reader->unit->addresses, index * sizeof(u64));
    u64 address = cursor_u64(&in);
    if (in.failed)
        cursor_fail(&reader->in);
    return address;
}

static bool next_pair(struct range_reader *reader, u64 *start, u64 *end)
{
    u64 first = cursor_u64(&reader->in);
    u64 second = cursor_u64(&reader->in);
    if (first == UINT64_MAX) {
        reader->base = second;
    } else {
        *start = reader->base + first;
        *end = reader->base + second;
    }
    return first || second;
}

bool split_ranges_next(struct range_reader *reader, u64 *start, u64 *end)
{
    struct cursor *in = &reader->in;
    *start = *end = 0;
    if (reader->unit->version < 5)
        return next_pair(reader, start, end) && !in->failed;
    u8 kind = cursor_u8(in);
    switch (kind) {
    case DW_RLE_end_of_list:
        return false;
    case DW_RLE_base_addressx:
        reader->base = read_indexed(reader);
        break;
    case DW_RLE_base_address:
        reader->base = cursor_u64(in);
        break;
    case DW_RLE_offset_pair:
        *start = reader->base + cursor_varint(in);
        *end = reader->base + cursor_varint(in);
        break;
    case DW_RLE_startx_endx:
    case DW_RLE_startx_length:
        *start = read_indexed(reader);
        *end = kind == DW_RLE_startx_endx ? read_indexed(reader) : *start + cursor_varint(in);
        break;
    case DW_RLE_start_end:
    case DW_RLE_start_length:
        *start = cursor_u64(in);
        *end = kind == DW_RLE_start_end ? cursor_u64(in) : *start + cursor_varint(in);
        break;
    default:
        cursor_fail(in);
    }
    return !in->failed;
}

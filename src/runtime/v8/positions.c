#include "runtime/v8/positions.h"

#include "base/cursor.h"

static const struct source_position no_position = { -1, -1 };

struct source_position source_position_unpack(u64 packed)
{
    bool is_in_cxx = packed & 1;
    return (struct source_position){ is_in_cxx ? -1 : (s32)(packed >> 1 & 0x3fffffff) - 1,
                                     (s32)(packed >> 31 & 0xffff) - 1 };
}

void positions_decode(const struct v8_name_layout *layout, struct bytes table, position_rows *out)
{
    struct cursor in = cursor_over(table);
    u64 code_offset = (u64)-1, packed = 0;
    while (cursor_left(&in)) {
        // The low bits say whether it is a statement, and whether a debugger can stop there.
        code_offset += (u32)cursor_varint(&in) >> (layout->has_breakable_positions ? 2 : 1);
        u64 zigzag = cursor_varint(&in);
        packed += zigzag >> 1 ^ -(zigzag & 1);
        if (in.failed || (s64)code_offset > INT32_MAX) {
            out->count = 0;
            return;
        }
        vector_push(out, (struct position_row){ (s32)code_offset, source_position_unpack(packed) });
    }
}

// 0 if there is none.
static u32 bytecode_size(const struct v8_file *file, struct bytes bytecode, u32 offset)
{
    enum { PREFIXES = 4 };
    struct cursor in = cursor_at(bytecode, offset);
    u8 code = cursor_u8(&in);
    u32 scale = code < PREFIXES ? 1 + code % 2 : 0;
    if (scale)
        code = cursor_u8(&in);
    return in.failed || code >= file->bytecode_count ? 0
                                                     : file->bytecode_sizes[scale][code] + !!scale;
}

// The table has the size of the prologue, and then that of each bytecode's machine code.
void positions_decode_baseline(const struct v8_file *file, struct bytes table,
                               struct bytes bytecode, position_rows *out)
{
    struct cursor in = cursor_over(table);
    u64 code_offset = (u32)cursor_varint(&in);
    u32 offset = 0;
    for (u32 size; cursor_left(&in) && (size = bytecode_size(file, bytecode, offset));
         offset += size) {
        vector_push(out, (struct position_row){ (s32)code_offset, { (s32)offset, -1 } });
        code_offset += (u32)cursor_varint(&in);
    }
    if (in.failed || cursor_left(&in) || offset != bytecode.size || code_offset > INT32_MAX)
        out->count = 0;
}

struct source_position positions_find(const position_rows *rows, s64 code_offset)
{
    size_t first = 0;
    for (size_t end = rows->count; first < end;) {
        size_t middle = (first + end) / 2;
        if (rows->items[middle].code_offset <= code_offset)
            first = middle + 1;
        else
            end = middle;
    }
    return first ? rows->items[first - 1].position : no_position;
}

// The table's length is at `length_at`, and the sizes of its entries' fields follow.
static s64 search_safepoints(struct bytes metadata, u32 length_at, u32 header_size, u32 trampoline,
                             u32 deopt_index)
{
    struct cursor in = cursor_at(metadata, length_at);
    u32 length = cursor_u32(&in), sizes = cursor_u32(&in);
    u32 registers_size = sizes >> 1 & 7, pc_size = sizes >> 4 & 7, index_size = sizes >> 7 & 7;
    in = cursor_at(metadata, header_size);
    for (u32 i = 0; i < length && sizes & 1 && !in.failed; i++) {
        u64 pc = cursor_uint(&in, pc_size), index = cursor_uint(&in, index_size);
        if (cursor_uint(&in, pc_size) == trampoline + 1ULL && index == deopt_index + 1ULL)
            return pc < trampoline ? (s64)pc : -1;
        cursor_skip(&in, 1 + registers_size);
    }
    return -1;
}

// The header has changed more than once. Only the right one leads to an entry with both numbers.
s64 positions_call_before_deopt(struct bytes metadata, u32 trampoline, u32 deopt_index)
{
    s64 call = -1;
    for (u32 length_at = 0; length_at <= 4; length_at += 4) {
        for (u32 header_size = 12; header_size <= 20 && call < 0; header_size += 4)
            call = search_safepoints(metadata, length_at, header_size, trampoline, deopt_index);
    }
    return call;
}

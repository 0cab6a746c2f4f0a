#include "runtime/v8/heap.h"

#include "base/scope.h"
#include "base/text.h"

enum { NAME_LIMIT = 4096, RANGE_LIMIT = 16 << 20, PIECE_LIMIT = 1 << 16 };

// The bits of a string's type, and the fields of each kind of string.
enum { STRING_SHAPE = 7, STRING_ONE_BYTE = 8, STRING_UNCACHED = 16 };
enum { SEQUENTIAL = 0, CONCATENATED = 1, EXTERNAL = 2, SLICED = 3, THIN = 5 };
enum { STRING_FIRST = 16, STRING_SECOND = 24 };

// Of a string, from `start` on.
struct piece {
    u64 string;
    u32 start, count;
};

typedef vector(struct piece) pieces;

u64 heap_item(struct v8_heap *heap, u64 array, s64 index)
{
    if (index < 0 || index >= v8_smi(heap_field(heap, array, V8_ARRAY_LENGTH)))
        return 0;
    u64 item = heap_field(heap, array, V8_ARRAY_DATA + 8 * (u64)index);
    return item & 1 ? item & ~2ULL : item;
}

static u32 length_of(struct v8_heap *heap, u64 string)
{
    return (u32)(heap_field(heap, string, V8_STRING_LENGTH - 4) >> 32);
}

static bool add_characters(struct v8_heap *heap, u64 address, bool is_one_byte, struct piece piece,
                           utf16_text *out)
{
    vector_reserve(out, out->count + piece.count);
    u16 *to = out->items + out->count;
    out->count += piece.count;
    if (!is_one_byte)
        return port_read(&heap->port, address + 2ULL * piece.start, to, 2 * piece.count);
    const u8 *narrow = (u8 *)to + piece.count;
    if (!port_read(&heap->port, address + piece.start, (u8 *)to + piece.count, piece.count))
        return false;
    for (u32 i = 0; i < piece.count; i++)
        to[i] = narrow[i];
    return true;
}

// Adds its characters to `out`, or what it is made of to `left`.
static bool take_piece(struct v8_heap *heap, struct piece piece, pieces *left, utf16_text *out)
{
    u32 type = heap_type(heap, piece.string);
    if (type >= heap->file->names.first_nonstring_type ||
        (u64)piece.start + piece.count > length_of(heap, piece.string))
        return false;
    if ((type & STRING_SHAPE) == SEQUENTIAL)
        return add_characters(heap, piece.string - 1 + STRING_FIRST, type & STRING_ONE_BYTE, piece,
                              out);
    u64 first = heap_field(heap, piece.string, STRING_FIRST);
    u64 second = heap_field(heap, piece.string, STRING_SECOND);
    switch (type & STRING_SHAPE) {
    case EXTERNAL:
        return !(type & STRING_UNCACHED) &&
               add_characters(heap, second, type & STRING_ONE_BYTE, piece, out);
    case THIN:
        vector_push(left, (struct piece){ first, piece.start, piece.count });
        return true;
    case SLICED:
        vector_push(left, (struct piece){ first, piece.start + (u32)v8_smi(second), piece.count });
        return true;
    case CONCATENATED: {
        u32 split = length_of(heap, first);
        u32 in_first = piece.start < split ? (u32)min_u64(split - piece.start, piece.count) : 0;
        vector_push(
            left, (struct piece){ second, piece.start + in_first - split, piece.count - in_first });
        vector_push(left, (struct piece){ first, piece.start, in_first });
        return true;
    }
    default:
        return false;
    }
}

bool heap_read_utf16(struct v8_heap *heap, u64 string, u32 limit, utf16_text *out)
{
    u32 length = length_of(heap, string);
    if (length > limit || !heap_is_string(heap, string))
        return false;
    scoped(vector_release) pieces left = { 0 };
    vector_push(&left, (struct piece){ string, 0, length });
    for (u64 budget = min_u64(4ULL * length + 4, PIECE_LIMIT); left.count; budget--) {
        struct piece piece = left.items[--left.count];
        if (!budget || (piece.count && !take_piece(heap, piece, &left, out)))
            return false;
    }
    return true;
}

void utf16_add_as_utf8(struct buffer *out, const u16 *text, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        u32 code = text[i];
        if ((code & 0xfc00) == 0xd800 && i + 1 < count && (text[i + 1] & 0xfc00) == 0xdc00)
            code = 0x10000 + ((code & 0x3ff) << 10 | (text[++i] & 0x3ff));
        if (!code || (code & ~0x7ffU) == 0xd800)
            buffer_printf(out, "\\u%04x", code);
        else
            text_add_code_point(out, code);
    }
}

bool heap_read_name(struct v8_heap *heap, u64 string, struct buffer *out)
{
    scoped(vector_release) utf16_text text = { 0 };
    if (!heap_read_utf16(heap, string, NAME_LIMIT, &text))
        return false;
    utf16_add_as_utf8(out, text.items, text.count);
    return true;
}

bool heap_read_range(struct v8_heap *heap, u64 address, u64 size, struct buffer *out)
{
    if (size > RANGE_LIMIT)
        return false;
    vector_reserve(out, out->count + size);
    if (size && !port_read(&heap->port, address, out->items + out->count, (u32)size))
        return false;
    out->count += size;
    return true;
}

bool heap_read_bytes(struct v8_heap *heap, u64 array, struct buffer *out)
{
    const struct v8_name_layout *names = &heap->file->names;
    u32 type = heap_type(heap, array);
    return (type == names->type_bytes || type == names->type_trusted_bytes) &&
           heap_read_range(heap, array - 1 + V8_ARRAY_DATA,
                           (u32)v8_smi(heap_field(heap, array, V8_ARRAY_LENGTH)), out);
}

#include "runtime/dotnet/metadata.h"

#include "base/cursor.h"
#include "base/text.h"
#include "runtime/dotnet/numbers.h"

enum {
    SIGNATURE = 0x424a5342,
    HEAD_LIMIT = 512,
    TEXT_LIMIT = 1024,
    BLOB_LIMIT = 1 << 20,
    NESTING_LIMIT = 16,
    ROW_LIMIT = 1 << 24,
    HAS_EXTRA_WORD = 0x40,
};

enum { TYPE_NAME = 1, TYPE_NAMESPACE = 2, TYPE_FIRST_METHOD = 5, METHOD_NAME = 3 };

// A column is the number of the table that it points into, or one of these.
enum column {
    END = TABLE_COUNT,
    TWO,
    FOUR,
    STRING,
    GUID,
    BLOB,
    // Each of these points into one of several tables.
    TYPE,
    CONSTANT,
    ATTRIBUTED,
    MARSHALLED,
    SECURED,
    MEMBER_PARENT,
    SEMANTIC,
    METHOD,
    FORWARDED,
    IMPLEMENTATION,
    ATTRIBUTE,
    SCOPE,
    COLUMN_COUNT,
};

// The bits that say which, and then the tables.
static const u8 choices[COLUMN_COUNT - TYPE][24] = {
    { 2, 0x02, 0x01, 0x1b, END },
    { 2, 0x04, 0x08, 0x17, END },
    { 5,    0x06, 0x04, 0x01, 0x02, 0x08, 0x09, 0x0a, 0x00, 0x0e, 0x17, 0x14,
      0x11, 0x1a, 0x1b, 0x20, 0x23, 0x26, 0x27, 0x28, 0x2a, 0x2c, 0x2b, END },
    { 1, 0x04, 0x08, END },
    { 2, 0x02, 0x06, 0x20, END },
    { 3, 0x02, 0x01, 0x1a, 0x06, 0x1b, END },
    { 1, 0x14, 0x17, END },
    { 1, 0x06, 0x0a, END },
    { 1, 0x04, 0x06, END },
    { 2, 0x26, 0x23, 0x27, END },
    { 3, 0x06, 0x0a, END },
    { 2, 0x00, 0x1a, 0x23, 0x01, END },
};

// Tables follow each other without a gap, so all before the last that is needed must be known.
static const u8 columns[TABLE_METHOD_LINES + 1][10] = {
    [0x00] = { TWO, STRING, GUID, GUID, GUID, END },
    [0x01] = { SCOPE, STRING, STRING, END },
    [0x02] = { FOUR, STRING, STRING, TYPE, 0x04, 0x06, END },
    [0x03] = { 0x04, END },
    [0x04] = { TWO, STRING, BLOB, END },
    [0x05] = { 0x06, END },
    [0x06] = { FOUR, TWO, TWO, STRING, BLOB, 0x08, END },
    [0x07] = { 0x08, END },
    [0x08] = { TWO, TWO, STRING, END },
    [0x09] = { 0x02, TYPE, END },
    [0x0a] = { MEMBER_PARENT, STRING, BLOB, END },
    [0x0b] = { TWO, CONSTANT, BLOB, END },
    [0x0c] = { ATTRIBUTED, ATTRIBUTE, BLOB, END },
    [0x0d] = { MARSHALLED, BLOB, END },
    [0x0e] = { TWO, SECURED, BLOB, END },
    [0x0f] = { TWO, FOUR, 0x02, END },
    [0x10] = { FOUR, 0x04, END },
    [0x11] = { BLOB, END },
    [0x12] = { 0x02, 0x14, END },
    [0x13] = { 0x14, END },
    [0x14] = { TWO, STRING, TYPE, END },
    [0x15] = { 0x02, 0x17, END },
    [0x16] = { 0x17, END },
    [0x17] = { TWO, STRING, BLOB, END },
    [0x18] = { TWO, 0x06, SEMANTIC, END },
    [0x19] = { 0x02, METHOD, METHOD, END },
    [0x1a] = { STRING, END },
    [0x1b] = { BLOB, END },
    [0x1c] = { TWO, FORWARDED, STRING, 0x1a, END },
    [0x1d] = { FOUR, 0x04, END },
    [0x1e] = { FOUR, FOUR, END },
    [0x1f] = { FOUR, END },
    [0x20] = { FOUR, TWO, TWO, TWO, TWO, FOUR, BLOB, STRING, STRING, END },
    [0x21] = { FOUR, END },
    [0x22] = { FOUR, FOUR, FOUR, END },
    [0x23] = { TWO, TWO, TWO, TWO, FOUR, BLOB, STRING, STRING, BLOB, END },
    [0x24] = { FOUR, 0x23, END },
    [0x25] = { FOUR, FOUR, FOUR, 0x23, END },
    [0x26] = { FOUR, STRING, BLOB, END },
    [0x27] = { FOUR, FOUR, STRING, STRING, IMPLEMENTATION, END },
    [0x28] = { FOUR, FOUR, STRING, IMPLEMENTATION, END },
    [0x29] = { 0x02, 0x02, END },
    [0x2a] = { END },
    [0x2b] = { END },
    [0x2c] = { END },
    [0x2d] = { END },
    [0x2e] = { END },
    [0x2f] = { END },
    [0x30] = { BLOB, GUID, BLOB, GUID, END }, // A PDB has none of those before.
    [0x31] = { 0x30, BLOB, END },
};

static u32 width_of(const struct metadata *metadata, u8 column)
{
    bool is_wide = column == FOUR;
    if (column < END)
        is_wide = metadata->rows[column] > UINT16_MAX;
    if (column >= STRING && column <= BLOB)
        is_wide = metadata->heap_flags >> (column - STRING) & 1;
    for (u32 i = 1; column >= TYPE && choices[column - TYPE][i] != END; i++) {
        const u8 *choice = choices[column - TYPE];
        is_wide |= metadata->rows[choice[i]] >> (16 - choice[0]) != 0;
    }
    return is_wide ? 4 : 2;
}

// Of that column in a row, or of the row's end.
static u32 offset_of(const struct metadata *metadata, u32 table, u32 column)
{
    u32 offset = 0;
    for (u32 i = 0; i < column && columns[table][i] != END; i++)
        offset += width_of(metadata, columns[table][i]);
    return offset;
}

static bool read_tables(struct memory *memory, struct metadata_stream stream, struct metadata *out)
{
    u8 head[24 + (TABLE_COUNT + 1) * sizeof(u32)];
    struct cursor in = cursor_over((struct bytes){ head, min_u64(sizeof(head), stream.size) });
    if (!memory_read(memory, stream.address, head, cursor_left(&in)))
        return false;
    cursor_skip(&in, 6);
    out->heap_flags = (u8)cursor_u16(&in);
    u64 present = cursor_u64(&in);
    cursor_skip(&in, sizeof(u64));
    for (u32 table = 0; table < TABLE_COUNT; table++) {
        out->rows[table] = present >> table & 1 ? cursor_u32(&in) : 0;
        if (out->rows[table] >= ROW_LIMIT)
            return false;
    }
    cursor_skip(&in, out->heap_flags & HAS_EXTRA_WORD ? sizeof(u32) : 0);
    u64 offset = (u64)(in.at - head);
    for (u32 table = 0; table < array_count(columns); table++) {
        out->tables[table] = stream.address + offset;
        offset += (u64)out->rows[table] * offset_of(out, table, UINT32_MAX);
    }
    return !in.failed && offset <= stream.size && !out->rows[TABLE_METHOD_POINTERS];
}

bool metadata_open(struct memory *memory, u64 address, u32 size, struct metadata *out)
{
    u8 head[HEAD_LIMIT];
    struct cursor in = cursor_over((struct bytes){ head, min_u64(sizeof(head), size) });
    *out = (struct metadata){ 0 };
    if (!memory_read(memory, address, head, cursor_left(&in)) || cursor_u32(&in) != SIGNATURE)
        return false;
    cursor_skip(&in, 8);
    cursor_skip(&in, (u64)cursor_u32(&in) + sizeof(u16)); // The version's text, and flags.
    struct metadata_stream tables = { 0 };
    for (u32 count = cursor_u16(&in); count && !in.failed; count--) {
        u64 offset = cursor_u32(&in);
        struct metadata_stream stream = { address + offset, cursor_u32(&in) };
        const char *name = cursor_text(&in);
        cursor_skip(&in, 3 - strlen(name) % 4);
        if (offset + stream.size > size)
            return false;
        if (text_equal(name, "#~") || text_equal(name, "#-"))
            tables = stream;
        else if (text_equal(name, "#Strings"))
            out->strings = stream;
        else if (text_equal(name, "#Blob"))
            out->blobs = stream;
        else if (text_equal(name, "#Pdb"))
            out->pdb = stream;
    }
    return !in.failed && read_tables(memory, tables, out);
}

u32 metadata_cell(const struct metadata *metadata, struct memory *memory, enum metadata_table table,
                  u32 row, u32 column)
{
    u64 address = metadata->tables[table] +
                  (u64)(row - 1) * offset_of(metadata, table, UINT32_MAX) +
                  offset_of(metadata, table, column);
    u32 cell = 0;
    return row - 1 < metadata->rows[table] &&
                   memory_read(memory, address, &cell, width_of(metadata, columns[table][column]))
               ? cell
               : 0;
}

static struct cursor read_heap(struct memory *memory, struct metadata_stream heap, u32 index,
                               u8 *room, size_t size)
{
    size = index < heap.size ? min_u64(size, heap.size - index) : 0;
    return cursor_over((struct bytes){
        room, size && memory_read(memory, heap.address + index, room, size) ? size : 0 });
}

bool metadata_blob(const struct metadata *metadata, struct memory *memory, u32 index,
                   struct buffer *out)
{
    u8 head[sizeof(u32)];
    struct cursor in = read_heap(memory, metadata->blobs, index, head, sizeof(head));
    u32 size = cursor_compressed(&in);
    u64 start = index + (u64)(in.at - head);
    if (in.failed || size > BLOB_LIMIT || start + size > metadata->blobs.size)
        return false;
    vector_resize(out, size);
    return !size || memory_read(memory, metadata->blobs.address + start, out->items, size);
}

// A longer one is cut.
static bool add_string(const struct metadata *metadata, struct memory *memory, u32 index,
                       struct buffer *out)
{
    u8 text[TEXT_LIMIT];
    struct cursor in = read_heap(memory, metadata->strings, index, text, sizeof(text));
    if (!cursor_left(&in))
        return false;
    text_add_utf8(out, (struct bytes){ text, strnlen((const char *)text, cursor_left(&in)) });
    return true;
}

// In a sorted column: the last row whose cell is at most `wanted`, or 0. No such cell is 0.
static u32 find_row(const struct metadata *metadata, struct memory *memory,
                    enum metadata_table table, u32 column, u32 wanted, bool *failed)
{
    u32 low = 0;
    for (u32 high = metadata->rows[table]; low < high;) {
        u32 middle = (low + high + 1) / 2;
        u32 cell = metadata_cell(metadata, memory, table, middle, column);
        *failed |= !cell;
        if (cell <= wanted)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

bool metadata_add_method_name(const struct metadata *metadata, struct memory *memory, u32 row,
                              struct buffer *out)
{
    bool failed = row - 1 >= metadata->rows[TABLE_METHODS];
    u32 types[NESTING_LIMIT], count = 0;
    u32 type = find_row(metadata, memory, TABLE_TYPES, TYPE_FIRST_METHOD, row, &failed);
    while (type && count < NESTING_LIMIT) {
        types[count++] = type;
        u32 nesting = find_row(metadata, memory, TABLE_NESTED_TYPES, 0, type, &failed);
        bool is_nested = metadata_cell(metadata, memory, TABLE_NESTED_TYPES, nesting, 0) == type;
        type = is_nested ? metadata_cell(metadata, memory, TABLE_NESTED_TYPES, nesting, 1) : 0;
    }
    while (count-- && !failed) {
        for (u32 column = TYPE_NAMESPACE; column >= TYPE_NAME; column--) {
            size_t before = out->count;
            u32 text = metadata_cell(metadata, memory, TABLE_TYPES, types[count], column);
            failed |= !add_string(metadata, memory, text, out);
            if (out->count > before)
                buffer_add_byte(out, '.');
        }
    }
    u32 name = metadata_cell(metadata, memory, TABLE_METHODS, row, METHOD_NAME);
    return !failed && name && add_string(metadata, memory, name, out);
}

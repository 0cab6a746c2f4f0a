#include "runtime/python/inspect/locals.h"

#include "base/scope.h"
#include "base/text.h"
#include "runtime/python/inspect/repr.h"
#include "runtime/python/internal.h"

enum { MAX_LOCALS = 256 };
enum { CODE_HAS_ARGS = 4, CODE_HAS_KEYWORDS = 8, KIND_IN_CELL = 0x40 | 0x80 };

struct reader {
    struct python_heap heap;
    u64 code, place;
    u64 argument_count;
    size_t value_limit;
    struct interner *texts;
    struct buffer text;
    local_variables *out;
};

static u64 code_field(const struct reader *reader, u32 offset)
{
    return python_read_field(&reader->heap, reader->code, offset);
}

static u64 name_count(const struct reader *reader, u32 names_offset)
{
    return python_read_field(&reader->heap, code_field(reader, names_offset),
                             reader->heap.row->layout.object_length);
}

static u64 name_at(const struct reader *reader, u32 names_offset, u64 index)
{
    return python_read_field(&reader->heap, code_field(reader, names_offset),
                             (s64)(reader->heap.row->inside.tuple_items + 8 * index));
}

// From 3.14 the low bits are tags, and both of them mark an integer that is no object.
static u64 slot_at(const struct python_heap *heap, u64 place, u64 index)
{
    u64 slot = python_read_field(heap, place, (s64)(heap->row->inside.frame_locals + 8 * index));
    return (slot & 3) == 3 ? 0 : slot & ~3ULL;
}

static const char *keep_text(struct reader *reader)
{
    const char *text = buffer_text(&reader->text);
    return interner_keep_text(reader->texts, text);
}

static void add_local(struct reader *reader, u64 name, u64 index, bool in_cell, bool is_argument)
{
    const struct python_heap *heap = &reader->heap;
    u64 object = slot_at(heap, reader->place, index);
    // The variable of an inlined comprehension can borrow the slot of a cell.
    if (in_cell && python_value_is_a(heap, object, "cell"))
        object = python_read_field(heap, object, heap->row->object_size);
    if (!object || !python_read_string(heap, name, &reader->text))
        return;
    struct local_variable local = { keep_text(reader), NULL, object, is_argument };
    reader->text.count = 0;
    python_value_show(heap, object, reader->value_limit, &reader->text);
    local.value = keep_text(reader);
    vector_push(reader->out, local);
}

static void read_by_kinds(struct reader *reader)
{
    const struct python_row *row = reader->heap.row;
    u64 kinds = code_field(reader, row->inside.code_kinds) + row->layout.bytes_data;
    u64 count = min_u64(name_count(reader, row->inside.code_locals), MAX_LOCALS);
    u8 kind;
    for (u64 i = 0; i < count && memory_read(reader->heap.memory, kinds + i, &kind, 1); i++)
        add_local(reader, name_at(reader, row->inside.code_locals, i), i, kind & KIND_IN_CELL,
                  i < reader->argument_count);
}

// Names are interned, so their addresses tell them apart.
static bool is_among(const struct reader *reader, u32 names_offset, u64 count, u64 name)
{
    for (u64 i = 0; i < min_u64(count, MAX_LOCALS); i++) {
        if (name_at(reader, names_offset, i) == name)
            return true;
    }
    return false;
}

// Before 3.11 the cells follow the plain variables, and an argument that is in one has two slots.
// 2.7 leaves its first value in the plain one.
static void read_by_groups(struct reader *reader)
{
    const struct python_inside *inside = &reader->heap.row->inside;
    const u32 groups[] = { inside->code_locals, inside->code_cells, inside->code_free };
    u64 first = 0, cell_count = name_count(reader, inside->code_cells);
    for (size_t group = 0; group < array_count(groups); group++) {
        u64 count = name_count(reader, groups[group]);
        for (u64 i = 0; i < count && first + i < MAX_LOCALS; i++) {
            u64 name = name_at(reader, groups[group], i);
            bool is_argument = is_among(reader, inside->code_locals, reader->argument_count, name);
            if (group || !is_argument || !is_among(reader, inside->code_cells, cell_count, name))
                add_local(reader, name, first + i, group > 0, is_argument);
        }
        first += count;
    }
}

void python_read_locals(struct runtime *runtime, struct memory *memory,
                        const struct locals_request *request, local_variables *out)
{
    const struct python *python = python_of(runtime);
    const struct python_inside *inside = &python->file->row.inside;
    struct reader reader = {
        .heap = { &python->file->row, memory },
        .code = request->frame->id,
        .place = request->frame_address,
        .value_limit = request->value_limit,
        .texts = request->texts,
        .out = out,
    };
    u32 flags = (u32)code_field(&reader, inside->code_flags);
    u32 keywords = inside->code_keywords ? (u32)code_field(&reader, inside->code_keywords) : 0;
    reader.argument_count = (u64)(u32)code_field(&reader, inside->code_arguments) + keywords +
                            !!(flags & CODE_HAS_ARGS) + !!(flags & CODE_HAS_KEYWORDS);
    if (inside->code_kinds)
        read_by_kinds(&reader);
    else
        read_by_groups(&reader);
    buffer_free(&reader.text);
}

u64 python_locals_first(const struct python *python, struct memory *memory, u64 place)
{
    return slot_at(&(struct python_heap){ &python->file->row, memory }, place, 0);
}

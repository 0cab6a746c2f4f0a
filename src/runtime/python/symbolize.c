// The names of code objects.
#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "runtime/api/source_revision.h"
#include "runtime/python/asyncio/roles.h"
#include "runtime/python/cells.h"
#include "runtime/python/internal.h"
#include "runtime/python/line_table.h"
#include "runtime/python/objects.h"
#include "runtime/python/source.h"
#include "runtime/python/walk/code.h"
#include "target/memory/walk_port.h"

enum { MAX_LINE_TABLE_SIZE = 8 << 20 };
enum { CO_COROUTINE = 0x80, CO_ASYNC_GENERATOR = 0x200 };

// All that is known of a code object, in one block. The texts follow the ranges.
struct named_code {
    u32 size;
    bool is_coroutine;
    u8 task_role;
    u32 first_line, column, revision;
    u32 range_count;
    const char *name, *file, *short_file;
    struct python_line_range ranges[];
};

// Leaves the object in `reader->code`.
static bool is_that_code(const struct python *python, struct memory *memory,
                         const struct managed_frame *frame, struct python_code_reader *reader)
{
    const struct python_layout *layout = &python->process.layout;
    struct walk_port port = { .memory = memory };
    *reader =
        (struct python_code_reader){ .trusts_versions = frame->cookie & PYTHON_COOKIE_HAS_VERSION };
    return port_read(&port, frame->id, &reader->code, layout->code_size) &&
           !python_code_is_freed(&reader->code, layout, frame->id) &&
           python_code_fingerprint(reader, &port, layout, &reader->code) == frame->cookie;
}

// The start of a long table may have been copied while the rest can no longer be read.
static bool read_lines(const struct python_heap *heap, u64 table, u32 first_line,
                       python_line_ranges *out, u32 *column)
{
    const struct python_layout *layout = &heap->row->layout;
    u64 size;
    if (!memory_read(heap->memory, table + layout->object_length, &size, sizeof(size)) ||
        size > MAX_LINE_TABLE_SIZE)
        return false;
    scoped(memory_free) u8 *bytes = alloc_zeroed(size + 1, 1);
    u64 data = table + layout->bytes_data;
    u64 start = min_u64(size, CODE_SPAN_MAX_SIZE - layout->bytes_data);
    if (start && !memory_read(heap->memory, data, bytes, start))
        return false;
    bool whole =
        start == size || memory_read(heap->memory, data + start, bytes + start, size - start);
    struct bytes known = { bytes, whole ? size : start };
    python_lines_decode(heap->row->minor, known, first_line, out);
    *column = python_lines_column(heap->row->minor, (struct bytes){ bytes, start });
    if (!whole && out->count && vector_last(out).end == UINT32_MAX)
        out->count--;
    return true;
}

static struct named_code *named_code_new(struct python *python, const struct python_heap *heap,
                                         const char *name, const char *file, u32 first_line,
                                         const python_line_ranges *ranges)
{
    scoped(buffer_free) struct buffer texts = { 0 };
    if (python->file->row.minor < 11)
        python_add_qualifier(python->root, file, first_line, name, &texts);
    buffer_add(&texts, name, strlen(name) + 1);
    size_t file_at = texts.count;
    buffer_add(&texts, file, strlen(file) + 1);
    size_t cell_at = texts.count;
    bool is_cell = python_add_cell_name(heap, python->process.interpreters_address, file, &texts);
    buffer_add_byte(&texts, 0);

    size_t ranges_size = ranges->count * sizeof(*ranges->items);
    size_t size = sizeof(struct named_code) + ranges_size + texts.count;
    struct named_code *code = alloc_zeroed(size, 1);
    code->size = (u32)size;
    code->first_line = first_line;
    code->range_count = (u32)ranges->count;
    if (ranges_size)
        memcpy(code->ranges, ranges->items, ranges_size);
    code->name = memcpy(code->ranges + ranges->count, texts.items, texts.count);
    code->file = code->name + file_at;
    code->short_file = is_cell ? code->name + cell_at
                               : python_short_file(&python->packages, python->root, code->file);
    code->revision = text_starts_with(file, "<frozen ") // It is part of the interpreter.
                         ? python->file->row.minor
                         : source_revision(&python->revisions, python->root, file);
    return code;
}

static struct named_code *read_code(struct python *python, struct memory *memory,
                                    const struct managed_frame *frame)
{
    const struct python_layout *layout = &python->process.layout;
    struct python_heap heap = { &python->file->row, memory };
    struct python_code_reader reader;
    if (!is_that_code(python, memory, frame, &reader))
        return NULL;

    scoped(buffer_free) struct buffer name = { 0 };
    scoped(buffer_free) struct buffer file = { 0 };
    scoped(vector_release) python_line_ranges ranges = { 0 };
    u32 first_line = field_u32(&reader.code, layout->code_first_line);
    u32 column;
    // It is checked again because the process runs on, and may have freed it meanwhile.
    if (!python_read_string(&heap, field_u64(&reader.code, layout->code_name), &name) ||
        !python_read_string(&heap, field_u64(&reader.code, layout->code_file), &file) ||
        !read_lines(&heap, field_u64(&reader.code, layout->code_lines), first_line, &ranges,
                    &column) ||
        !is_that_code(python, memory, frame, &reader))
        return NULL;
    struct named_code *code =
        named_code_new(python, &heap, buffer_text(&name), buffer_text(&file), first_line, &ranges);
    code->is_coroutine = field_u32(&reader.code, (u8)python->file->row.inside.code_flags) &
                         (CO_COROUTINE | CO_ASYNC_GENERATOR);
    code->task_role = asyncio_task_role(code->name, code->file);
    // Only an expression can share its first line with another of its name.
    if (text_ends_with(code->name, ">") && !text_equal(code->name, "<module>"))
        code->column = column;
    return code;
}

bool python_symbolize(struct runtime *runtime, struct memory *memory,
                      const struct managed_frame *frame, struct managed_symbol *out)
{
    struct python *python = python_of(runtime);
    const struct named_code *code = code_cache_find(&python->codes, frame);
    if (!code) {
        struct named_code *added = read_code(python, memory, frame);
        if (!added)
            return false;
        code_cache_add(&python->codes, frame, added, added->size);
        code = added;
    }
    *out = (struct managed_symbol){
        .name = code->name,
        .file = code->file,
        .short_file = code->short_file,
        .is_coroutine = code->is_coroutine,
        .task_role = code->task_role,
        .first_line = code->first_line,
        .variant = code->column,
        .revision = code->revision,
        .line = frame->position < 0
                    ? code->first_line
                    : python_lines_find(code->ranges, code->range_count, (u32)frame->position),
    };
    return true;
}

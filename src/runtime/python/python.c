// The interpreter in one process, and the names of its code objects.
#include <string.h>

#include "base/scope.h"
#include "base/text.h"
#include "runtime/python/internal.h"
#include "runtime/python/line_table.h"
#include "runtime/python/objects.h"
#include "runtime/python/source.h"
#include "runtime/python/walk/code.h"
#include "target/memory/walk_port.h"

enum { FEW_CODE_BYTES = 64 << 10, MAX_CODE_BYTES = 16 << 20, MAX_LINE_TABLE_SIZE = 8 << 20 };

// All that is known of a code object, in one block. The texts follow the ranges.
struct named_code {
    u32 size;
    u32 flags;
    u32 first_line, column, revision;
    u32 range_count;
    const char *name, *file, *short_file;
    struct python_line_range ranges[];
};

struct code_key {
    u64 address;
    u64 fingerprint;
};

struct code_slot {
    struct named_code *code;
    bool used; // Since the last sweep.
};

static u64 moved(u64 elf_addr, u64 bias)
{
    return elf_addr ? elf_addr + bias : 0;
}

struct python *python_attach(struct python_file *file, u64 bias, const struct root *root)
{
    struct python *python = alloc_new(struct python);
    python->file = file;
    python->bias = bias;
    python->root = root;
    python->codes = map_of(struct code_key, struct code_slot);
    python->packages = map_of(u64, bool);
    python->revisions = map_of(u64, u32);
    if (!file->problem)
        python->process = (struct python_process){
            .runtime_address = moved(file->runtime_addr, bias),
            .text_start = file->text.start + bias,
            .text_end = file->text.end + bias,
            .interpreters_address = moved(file->interpreters_addr, bias),
            .holder_address = moved(file->holder_addr, bias),
            .code_type_address = moved(file->code_type_addr, bias),
            .layout = file->row.layout,
        };
    return python;
}

static void keep_code(struct python *python, const struct code_key *key, struct named_code *code)
{
    python->code_bytes += code->size;
    *(struct code_slot *)map_insert(&python->codes, key, NULL) = (struct code_slot){ code, false };
}

// Keeps up to `kept_bytes` of the code that has been asked for again since the last sweep.
static void sweep_codes(struct python *python, size_t kept_bytes)
{
    scoped(map_free) struct map old = python->codes;
    python->codes = map_of(struct code_key, struct code_slot);
    python->code_bytes = 0;
    for (struct map_entry e = { 0 }; map_next(&old, &e);) {
        struct code_slot *slot = e.value;
        if (slot->used && python->code_bytes < kept_bytes)
            keep_code(python, e.key, slot->code);
        else
            free(slot->code);
    }
}

void python_forget_unused_code(struct python *python)
{
    if (python->code_bytes < FEW_CODE_BYTES)
        return;
    sweep_codes(python, MAX_CODE_BYTES / 2);
    map_free(&python->packages);
}

void python_detach(struct python *python)
{
    if (!python)
        return;
    sweep_codes(python, 0);
    map_free(&python->packages);
    map_free(&python->revisions);
    buffer_free(&python->thread_name);
    vector_free(&python->entries);
    vector_free(&python->gils);
    free(python);
}

const struct python_process *python_describe(const struct python *python)
{
    return &python->process;
}

// Leaves the object in `reader->code`.
static bool is_that_code(const struct python *python, struct memory *memory,
                         const struct code_key *key, struct python_code_reader *reader)
{
    const struct python_layout *layout = &python->process.layout;
    struct walk_port port = { memory };
    *reader = (struct python_code_reader){ 0 };
    return port_read(&port, key->address, &reader->code, layout->code_size) &&
           !python_code_is_freed(&reader->code, layout, key->address) &&
           python_code_fingerprint(reader, &port, layout, &reader->code) == key->fingerprint;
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
    u64 start = min_u64(size, PYTHON_SPAN_MAX_SIZE - layout->bytes_data);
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

static struct named_code *named_code_new(struct python *python, const char *name, const char *file,
                                         u32 first_line, const python_line_ranges *ranges)
{
    scoped(buffer_free) struct buffer texts = { 0 };
    if (python->file->row.minor < 11)
        python_add_qualifier(python->root, file, first_line, name, &texts);
    buffer_add(&texts, name, strlen(name) + 1);
    size_t file_at = texts.count;
    buffer_add(&texts, file, strlen(file) + 1);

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
    code->short_file = python_short_file(&python->packages, python->root, code->file);
    code->revision = text_starts_with(file, "<frozen ") // It is part of the interpreter.
                         ? python->file->row.minor
                         : python_source_revision(&python->revisions, python->root, file);
    return code;
}

static struct named_code *read_code(struct python *python, struct memory *memory,
                                    const struct code_key *key)
{
    const struct python_layout *layout = &python->process.layout;
    struct python_heap heap = { &python->file->row, memory };
    struct python_code_reader reader;
    if (!is_that_code(python, memory, key, &reader))
        return NULL;

    scoped(buffer_free) struct buffer name = { 0 };
    scoped(buffer_free) struct buffer file = { 0 };
    scoped(vector_release) python_line_ranges ranges = { 0 };
    u32 first_line = python_half(&reader.code, layout->code_first_line);
    u32 column;
    // It is checked again because the process runs on, and may have freed it meanwhile.
    if (!python_read_string(&heap, python_word(&reader.code, layout->code_name), &name) ||
        !python_read_string(&heap, python_word(&reader.code, layout->code_file), &file) ||
        !read_lines(&heap, python_word(&reader.code, layout->code_lines), first_line, &ranges,
                    &column) ||
        !is_that_code(python, memory, key, &reader))
        return NULL;
    struct named_code *code =
        named_code_new(python, buffer_text(&name), buffer_text(&file), first_line, &ranges);
    code->flags = python_half(&reader.code, (u8)python->file->row.inside.code_flags);
    // Only an expression can share its first line with another of its name.
    if (text_ends_with(code->name, ">") && !text_equal(code->name, "<module>"))
        code->column = column;
    return code;
}

bool python_name_frame(struct python *python, struct memory *memory,
                       const struct python_frame *frame, struct python_name *out)
{
    struct code_key key = { frame->address, frame->fingerprint };
    struct code_slot *slot = map_find(&python->codes, &key);
    struct named_code *code = slot ? slot->code : read_code(python, memory, &key);
    if (!code)
        return false;
    if (slot) {
        slot->used = true;
    } else {
        if (python->code_bytes > MAX_CODE_BYTES)
            sweep_codes(python, MAX_CODE_BYTES / 2);
        keep_code(python, &key, code);
    }
    *out = (struct python_name){
        .name = code->name,
        .file = code->file,
        .short_file = code->short_file,
        .flags = code->flags,
        .first_line = code->first_line,
        .column = code->column,
        .revision = code->revision,
        .line = frame->position < 0
                    ? code->first_line
                    : python_lines_find(code->ranges, code->range_count, (u32)frame->position),
    };
    return true;
}

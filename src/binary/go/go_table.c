#include "binary/go/go_table.h"

#include <string.h>

#include "arch/abi.h"
#include "base/alloc.h"
#include "base/text.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

enum { PC_QUANTUM = BY_PROCESSOR(1, 4) }; // The unit of its steps.

// Offsets in a function's record, up to where the versions differ.
enum {
    RECORD_NAME = 4,
    RECORD_STACK_DEPTHS = 16,
    RECORD_FILES = 20,
    RECORD_LINES = 24,
    RECORD_STEPS_COUNT = 28,
    RECORD_UNIT = 32,
    RECORD_FIRST_LINE = 36,
};

// Words of the runtime's `moduledata`. The place of `gofunc` has moved from version to version.
enum { MODULE_NAMES = 1, MODULE_TEXT = 22, MODULE_GOFUNC_FIRST = 38, MODULE_GOFUNC_LAST = 48 };

enum { STEPS_INLINE_INDEX = 2, DATA_INLINE_TREE = 3, INLINE_DEPTH_MAX = 256 };

struct go_table {
    struct elf_file *file;
    bool has_first_lines; // From Go 1.20.
    bool corrupt;
    u64 function_count;
    u64 text_addr;
    u64 table_addr;
    u64 names_addr;
    struct bytes names;
    struct bytes units;
    struct bytes files;
    struct bytes steps;
    struct bytes functions;

    bool module_sought;
    u64 module_addr;
    bool function_data_sought;
    struct bytes function_data;
};

struct inlined_call {
    const char *name;
    u32 call_offset;
    u32 first_line;
};

static u32 u32_at(struct bytes bytes, u64 offset)
{
    struct cursor in = cursor_at(bytes, offset);
    return cursor_u32(&in);
}

static struct bytes bytes_from(struct bytes bytes, u64 offset)
{
    struct cursor in = cursor_at(bytes, offset);
    return cursor_bytes(&in, cursor_left(&in));
}

static const char *text_at(struct bytes bytes, u64 offset)
{
    struct cursor in = cursor_at(bytes, offset);
    return cursor_text(&in);
}

// lld leaves a pointer zero in the file, with its value in a relocation. Looks for the relocation
// at `*place`, or if that is zero for one with `*value`, and fills in the other.
static void find_relocation(const struct go_table *table, u64 *place, u64 *value)
{
    struct cursor in = cursor_over(elf_file_section(table->file, ".rela.dyn").data);
    while (cursor_left(&in)) {
        u64 offset = cursor_u64(&in);
        u64 type = cursor_u64(&in);
        u64 addend = cursor_u64(&in);
        if (type == RELOCATION_RELATIVE && (*place ? offset == *place : addend == *value)) {
            *place = offset;
            *value = addend;
            return;
        }
    }
}

static u64 find_module(const struct go_table *table)
{
    const u64 first_words[] = { table->table_addr, table->names_addr };
    for (size_t i = table->file->segments.count; i--;) {
        const struct elf_segment *segment = &table->file->segments.items[i];
        struct bytes data = elf_file_bytes_at(table->file, segment->elf_addr);
        if (segment->type != PT_LOAD || !(segment->flags & PF_W) || !data.size)
            continue;
        const u8 *found = memmem(data.data, data.size, first_words, sizeof(first_words));
        if (found)
            return segment->elf_addr + (u64)(found - data.data);
    }
    u64 place = 0;
    u64 value = table->names_addr;
    find_relocation(table, &place, &value);
    return place ? place - MODULE_NAMES * sizeof(u64) : 0;
}

static u64 module_word(struct go_table *table, u64 index)
{
    if (!table->module_sought)
        table->module_addr =
            elf_file_section(table->file, ".go.module").elf_addr ?: find_module(table);
    table->module_sought = true;
    if (!table->module_addr)
        return 0;
    u64 place = table->module_addr + index * sizeof(u64);
    struct cursor in = cursor_over(elf_file_bytes_at(table->file, place));
    u64 value = cursor_u64(&in);
    if (!value)
        find_relocation(table, &place, &value);
    return value;
}

static bool read_header(struct go_table *table, struct bytes data, u64 elf_addr)
{
    struct cursor in = cursor_over(data);
    u32 magic = cursor_u32(&in);
    if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) ||
        cursor_u32(&in) != (8 << 24 | PC_QUANTUM << 16))
        return false;
    table->has_first_lines = magic == MAGIC_1_20;
    table->function_count = cursor_u64(&in);
    cursor_u64(&in);
    table->text_addr = cursor_u64(&in);
    u64 names_offset = cursor_u64(&in);
    table->table_addr = elf_addr;
    table->names_addr = elf_addr + names_offset;
    table->names = bytes_from(data, names_offset);
    table->units = bytes_from(data, cursor_u64(&in));
    table->files = bytes_from(data, cursor_u64(&in));
    table->steps = bytes_from(data, cursor_u64(&in));
    table->functions = bytes_from(data, cursor_u64(&in));
    return table->names.size && table->steps.size && table->function_count &&
           table->function_count < table->functions.size / 8;
}

bool go_table_expected(struct elf_file *file)
{
    return elf_file_section(file, ".go.buildinfo").handle;
}

static bool find_header(struct go_table *table)
{
    static const char *const own_sections[] = { ".gopclntab", ".data.rel.ro.gopclntab" };
    for (size_t i = 0; i < array_count(own_sections); i++) {
        struct elf_section section = elf_file_section(table->file, own_sections[i]);
        if (section.handle)
            return read_header(table, section.data, section.elf_addr);
    }
    if (!go_table_expected(table->file))
        return false;
    // An external linker merges the table of a position-independent program into this section.
    struct elf_section merged = elf_file_section(table->file, ".data.rel.ro");
    for (u64 offset = 0; offset < merged.data.size; offset += 8) {
        if (read_header(table, bytes_from(merged.data, offset), merged.elf_addr + offset))
            return true;
    }
    return false;
}

struct go_table *go_table_new(struct elf_file *file)
{
    struct go_table table = { .file = file };
    if (!find_header(&table))
        return NULL;
    if (!table.text_addr) // From Go 1.26 the header leaves it out.
        table.text_addr = module_word(&table, MODULE_TEXT);
    return table.text_addr ? alloc_copy(&table, sizeof(table)) : NULL;
}

void go_table_free(struct go_table *table)
{
    free(table);
}

bool go_table_corrupt(const struct go_table *table)
{
    return table->corrupt;
}

static u64 function_start(const struct go_table *table, u64 index)
{
    return table->text_addr + u32_at(table->functions, 8 * index);
}

// The fixed part of a record ends with a flags byte, a spare one, and the count of data offsets.
static u64 record_size(const struct go_table *table)
{
    return table->has_first_lines ? 44 : 40;
}

static bool read_function(const struct go_table *table, u64 index, struct go_function *out)
{
    struct bytes record = bytes_from(table->functions, u32_at(table->functions, 8 * index + 4));
    if (record.size < record_size(table))
        return false;
    *out = (struct go_function){
        .start = function_start(table, index),
        .end = function_start(table, index + 1),
        .name = text_at(table->names, u32_at(record, RECORD_NAME)),
        .flags = record.data[record_size(table) - 3],
        .record = record,
    };
    return out->start == table->text_addr + u32_at(record, 0) && out->end >= out->start;
}

bool go_table_find(struct go_table *table, u64 start, u64 end, struct go_function *out)
{
    u64 index = 0;
    for (u64 high = table->function_count; index < high;) {
        u64 middle = index + (high - index) / 2;
        if (function_start(table, middle + 1) <= start)
            index = middle + 1;
        else
            high = middle;
    }
    for (; index < table->function_count && function_start(table, index) < end; index++) {
        if (!read_function(table, index, out))
            table->corrupt = true;
        // C code that Go's own linker places among the functions has a record, but no tables.
        else if (out->end > max_u64(start, out->start) && u32_at(out->record, RECORD_STACK_DEPTHS))
            return true;
    }
    return false;
}

bool go_table_find_named(struct go_table *table, const char *name, u64 from,
                         struct go_function *out)
{
    // The names end where the units begin.
    struct bytes names = table->names;
    names.size -= table->units.size < names.size ? table->units.size : 0;
    if (!memmem(names.data, names.size, name, strlen(name) + 1))
        return false;
    for (u64 index = 0; index < table->function_count; index++) {
        if (read_function(table, index, out) && out->start >= from && out->end > out->start &&
            text_equal(out->name, name))
            return true;
    }
    return false;
}

static struct go_steps steps_at(const struct go_table *table, const struct go_function *function,
                                u64 record_offset)
{
    u32 offset = u32_at(function->record, record_offset);
    return (struct go_steps){
        .end = function->start,
        .value = -1,
        .in = offset ? cursor_at(table->steps, offset) : (struct cursor){ 0 },
    };
}

struct go_steps go_table_stack_depths(const struct go_table *table,
                                      const struct go_function *function)
{
    return steps_at(table, function, RECORD_STACK_DEPTHS);
}

bool go_steps_next(struct go_steps *steps)
{
    u32 zigzag = (u32)cursor_varint(&steps->in);
    if (!zigzag && steps->begun)
        return false;
    steps->begun = true;
    steps->value = (s32)((u32)steps->value + (-(zigzag & 1) ^ zigzag >> 1));
    steps->start = steps->end;
    steps->end += (u32)cursor_varint(&steps->in) * (u64)PC_QUANTUM;
    return !steps->in.failed;
}

// -1 if there is none.
static s32 value_at(const struct go_table *table, const struct go_function *function,
                    u64 record_offset, u64 elf_addr)
{
    for (struct go_steps steps = steps_at(table, function, record_offset); go_steps_next(&steps);) {
        if (elf_addr < steps.end)
            return steps.value;
    }
    return -1;
}

// Of the function's inlined calls, within the function data; UINT32_MAX if it has none.
static u32 inline_tree_offset(const struct go_table *table, const struct go_function *function)
{
    u64 steps_count = u32_at(function->record, RECORD_STEPS_COUNT);
    u8 data_count = function->record.data[record_size(table) - 1];
    if (steps_count <= STEPS_INLINE_INDEX || data_count <= DATA_INLINE_TREE)
        return UINT32_MAX;
    return u32_at(function->record, record_size(table) + 4 * (steps_count + DATA_INLINE_TREE));
}

static bool read_inlined_call(const struct go_table *table, const struct go_function *function,
                              u64 index, struct inlined_call *out)
{
    struct cursor in = cursor_at(table->function_data, inline_tree_offset(table, function));
    cursor_skip(&in, table->has_first_lines ? 16 * index + 4 : 20 * index + 12);
    u32 name_offset = cursor_u32(&in);
    out->name = text_at(table->names, name_offset);
    out->call_offset = cursor_u32(&in);
    out->first_line = table->has_first_lines ? cursor_u32(&in) : 0;
    return !in.failed && *out->name && (!name_offset || out->name[-1] == '\0') &&
           out->call_offset < function->end - function->start;
}

// Zeros would read as calls of the table's first name, which from Go 1.21 can be a function's.
static bool function_data_fits(const struct go_table *table)
{
    int checked = 0, of_first_name = 0;
    for (u64 i = 0; i < table->function_count && checked < 8; i++) {
        struct go_function function;
        struct inlined_call call;
        if (!read_function(table, i, &function) ||
            inline_tree_offset(table, &function) == UINT32_MAX)
            continue;
        if (!read_inlined_call(table, &function, 0, &call))
            return false;
        if (call.name != text_at(table->names, 0))
            checked++;
        else if (++of_first_name == 8)
            return false;
    }
    return true;
}

static void find_function_data(struct go_table *table)
{
    table->function_data_sought = true;
    for (u64 word = MODULE_GOFUNC_FIRST; word <= MODULE_GOFUNC_LAST; word++) {
        table->function_data = elf_file_bytes_at(table->file, module_word(table, word));
        if (function_data_fits(table))
            return;
    }
    table->function_data = (struct bytes){ 0 };
}

static struct go_frame frame_at(const struct go_table *table, const struct go_function *function,
                                u64 elf_addr, const char *name, u32 first_line)
{
    s32 file = value_at(table, function, RECORD_FILES, elf_addr);
    s32 line = value_at(table, function, RECORD_LINES, elf_addr);
    if (file < 0 || line < 0)
        return (struct go_frame){ name, "", 0, first_line };
    u64 slot = (u64)u32_at(function->record, RECORD_UNIT) + (u64)file;
    const char *path = text_at(table->files, u32_at(table->units, 4 * slot));
    return (struct go_frame){ name, path, (u32)line, first_line };
}

size_t go_table_frames(struct go_table *table, u64 elf_addr, struct go_frame *out, size_t capacity)
{
    struct go_function function;
    if (!capacity || !go_table_find(table, elf_addr, elf_addr + 1, &function))
        return 0;
    bool has_inlined_calls = inline_tree_offset(table, &function) != UINT32_MAX;
    if (has_inlined_calls && !table->function_data_sought)
        find_function_data(table);

    size_t count = 0;
    u32 first_line = table->has_first_lines ? u32_at(function.record, RECORD_FIRST_LINE) : 0;
    for (int depth = 0; has_inlined_calls; depth++) {
        u64 index_steps = record_size(table) + sizeof(u32) * STEPS_INLINE_INDEX;
        s32 index = value_at(table, &function, index_steps, elf_addr);
        if (index < 0)
            break;
        struct inlined_call call;
        if (depth == INLINE_DEPTH_MAX || !read_inlined_call(table, &function, (u64)index, &call)) {
            // The line here would be another function's.
            out[0] = (struct go_frame){ function.name, "", 0, first_line };
            return 1;
        }
        if (count + 1 < capacity)
            out[count++] = frame_at(table, &function, elf_addr, call.name, call.first_line);
        elf_addr = function.start + call.call_offset;
    }
    out[count++] = frame_at(table, &function, elf_addr, function.name, first_line);
    return count;
}

#include "binary/symbols/line_table.h"

#include <dwarf.h>
#include <limits.h>

#include "base/cursor.h"
#include "base/text.h"
#include "binary/elf/range_index.h"

enum { ROWS_PER_STRETCH = 32, FILES_MAX = 1 << 20, FILE_FIELDS_MAX = 8 };

struct line_file {
    const char *name;
    u64 folder;
    char *path; // Made on demand.
};

typedef vector(struct line_file) line_files;

// The registers of the line program, just after it has made a row.
struct line_row {
    const u8 *next;
    u64 elf_addr;
    u32 file;
    u32 line;
    bool ends_sequence;
};

struct line_table {
    const struct line_sections *sections;
    const u8 *end;
    size_t offset_size;
    u8 address_step;
    s8 line_base;
    u8 line_range;
    u8 opcode_base;
    struct bytes operand_counts;
    line_files folders;
    line_files files;
    range_index stretches; // A value is an index of `first_rows`.
    vector(struct line_row) first_rows;
    bool corrupt;
};

static const char *text_at(struct bytes section, u64 offset)
{
    struct cursor in = cursor_at(section, offset);
    return cursor_text(&in);
}

static void read_field(const struct line_table *table, struct cursor *in, u64 form,
                       const char **text, u64 *number)
{
    if (form == DW_FORM_string)
        *text = cursor_text(in);
    else if (form == DW_FORM_line_strp)
        *text = text_at(table->sections->line_str, cursor_uint(in, table->offset_size));
    else if (form == DW_FORM_strp)
        *text = text_at(table->sections->str, cursor_uint(in, table->offset_size));
    else if (form == DW_FORM_udata)
        *number = cursor_varint(in);
    else if (form == DW_FORM_data1 || form == DW_FORM_data2)
        *number = cursor_uint(in, form == DW_FORM_data1 ? 1 : 2);
    else if (form == DW_FORM_data4 || form == DW_FORM_data8)
        *number = cursor_uint(in, form == DW_FORM_data4 ? 4 : 8);
    else if (form == DW_FORM_data16 || form == DW_FORM_block)
        cursor_skip(in, form == DW_FORM_block ? cursor_varint(in) : 16);
    else
        cursor_fail(in);
}

static void read_described_files(const struct line_table *table, struct cursor *in, line_files *out)
{
    u64 contents[FILE_FIELDS_MAX];
    u64 forms[FILE_FIELDS_MAX];
    size_t fields = cursor_u8(in);
    if (fields > FILE_FIELDS_MAX) {
        cursor_fail(in);
        return;
    }
    for (size_t i = 0; i < fields; i++) {
        contents[i] = cursor_varint(in);
        forms[i] = cursor_varint(in);
    }
    u64 count = cursor_varint(in);
    if (count > min_u64(FILES_MAX, cursor_left(in)))
        cursor_fail(in);
    for (; count && !in->failed; count--) {
        struct line_file file = { .name = "" };
        for (size_t i = 0; i < fields; i++) {
            struct line_file other;
            read_field(table, in, forms[i], contents[i] == DW_LNCT_path ? &file.name : &other.name,
                       contents[i] == DW_LNCT_directory_index ? &file.folder : &other.folder);
        }
        vector_push(out, file);
    }
}

// Before DWARF 5, both lists count from 1.
static void read_plain_files(struct line_table *table, struct cursor *in, const char *folder)
{
    vector_push(&table->folders, (struct line_file){ .name = folder ?: "" });
    for (const char *name; *(name = cursor_text(in)) && table->folders.count < FILES_MAX;)
        vector_push(&table->folders, (struct line_file){ .name = name });
    vector_push(&table->files, (struct line_file){ .name = "" });
    for (const char *name; *(name = cursor_text(in)) && table->files.count < FILES_MAX;) {
        vector_push(&table->files, (struct line_file){ .name = name, .folder = cursor_varint(in) });
        cursor_varint(in); // Its time
        cursor_varint(in); // and size.
    }
}

// Returns the start of the program, or NULL.
static const u8 *read_header(struct line_table *table, u64 offset, const char *folder)
{
    struct cursor section = cursor_at(table->sections->line, offset);
    u64 size = cursor_u32(&section);
    table->offset_size = size == UINT32_MAX ? 8 : 4;
    if (size == UINT32_MAX)
        size = cursor_u64(&section);
    struct cursor unit = cursor_over(cursor_bytes(&section, size));
    u16 version = cursor_u16(&unit);
    cursor_skip(&unit, version >= 5 ? 2 : 0); // The sizes of an address and a segment.
    struct cursor in = cursor_over(cursor_bytes(&unit, cursor_uint(&unit, table->offset_size)));
    table->end = unit.end;
    table->address_step = cursor_u8(&in);
    cursor_skip(&in, version >= 4 ? 2 : 1); // Operations per instruction, and is_stmt.
    table->line_base = (s8)cursor_u8(&in);
    table->line_range = cursor_u8(&in);
    table->opcode_base = cursor_u8(&in);
    table->operand_counts = cursor_bytes(&in, (u64)table->opcode_base - 1);
    if (version >= 5) {
        read_described_files(table, &in, &table->folders);
        read_described_files(table, &in, &table->files);
    } else {
        read_plain_files(table, &in, folder);
    }
    return in.failed || version < 2 || version > 5 || !table->line_range ? NULL : unit.at;
}

// Whether the instruction makes a row.
static bool run_instruction(const struct line_table *table, struct cursor *in, struct line_row *row)
{
    u8 opcode = cursor_u8(in);
    if (opcode >= table->opcode_base) {
        unsigned step = opcode - table->opcode_base;
        row->elf_addr += step / table->line_range * table->address_step;
        row->line += (u32)table->line_base + step % table->line_range;
        return true;
    }
    switch (opcode) {
    case 0: {
        struct cursor extended = cursor_over(cursor_bytes(in, cursor_varint(in)));
        u8 kind = cursor_u8(&extended);
        if (kind == DW_LNE_set_address)
            row->elf_addr = cursor_u64(&extended);
        row->ends_sequence = kind == DW_LNE_end_sequence;
        return row->ends_sequence;
    }
    case DW_LNS_copy:
        return true;
    case DW_LNS_advance_pc:
        row->elf_addr += cursor_varint(in) * table->address_step;
        break;
    case DW_LNS_advance_line:
        row->line += (u32)cursor_signed_varint(in);
        break;
    case DW_LNS_set_file:
        row->file = (u32)cursor_varint(in);
        break;
    case DW_LNS_const_add_pc:
        row->elf_addr += (255U - table->opcode_base) / table->line_range * table->address_step;
        break;
    case DW_LNS_fixed_advance_pc:
        row->elf_addr += cursor_u16(in);
        break;
    default:
        for (u8 left = table->operand_counts.data[opcode - 1]; left; left--)
            cursor_varint(in);
    }
    return false;
}

// False, with the row undefined, at the end of the program.
static bool next_row(const struct line_table *table, struct line_row *row)
{
    struct cursor in = { .at = row->next, .end = table->end };
    if (row->ends_sequence)
        *row = (struct line_row){ .file = 1, .line = 1 };
    while (in.at && cursor_left(&in)) {
        if (run_instruction(table, &in, row)) {
            row->next = in.at;
            return true;
        }
    }
    return false;
}

// `row` is the first of its sequence, and becomes the last. False if the sequence has no end.
static bool index_sequence(struct line_table *table, struct line_row *row, bool live)
{
    struct line_row first = *row;
    for (unsigned rows = 1; !row->ends_sequence; rows++) {
        if (!next_row(table, row))
            return false;
        if (!live || row->elf_addr <= first.elf_addr ||
            (rows < ROWS_PER_STRETCH && !row->ends_sequence))
            continue;
        if (range_index_add(&table->stretches, first.elf_addr, row->elf_addr - first.elf_addr,
                            table->first_rows.count))
            vector_push(&table->first_rows, first);
        first = *row;
        rows = 0;
    }
    return true;
}

struct line_table *line_table_new(const struct line_sections *sections, u64 offset,
                                  const char *folder, const struct elf_file *code)
{
    struct line_table *table = alloc_new(struct line_table);
    table->sections = sections;
    struct line_row row = { .next = read_header(table, offset, folder), .ends_sequence = true };
    table->corrupt = !row.next;
    while (code && !table->corrupt && next_row(table, &row))
        table->corrupt = !index_sequence(table, &row, elf_file_is_code(code, row.elf_addr));
    if (table->corrupt)
        table->stretches.count = table->files.count = 0;
    range_index_seal(&table->stretches);
    return table;
}

void line_table_free(struct line_table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->files.count; i++)
        free(table->files.items[i].path);
    vector_free(&table->folders);
    vector_free(&table->files);
    vector_free(&table->stretches);
    vector_free(&table->first_rows);
    free(table);
}

bool line_table_corrupt(const struct line_table *table)
{
    return table->corrupt;
}

bool line_table_find(const struct line_table *table, u64 elf_addr, u64 *file, u32 *line)
{
    const struct range *stretch = range_index_find(&table->stretches, elf_addr);
    if (!stretch)
        return false;
    struct line_row row = table->first_rows.items[stretch->value];
    do {
        *file = row.file;
        *line = row.line;
    } while (next_row(table, &row) && row.elf_addr <= elf_addr && !row.ends_sequence);
    return true;
}

static void add_path_part(struct buffer *path, const char *part)
{
    while (text_starts_with(part, "./"))
        part += 2;
    if (*part == '/')
        path->count = 0;
    if (!*part || text_equal(part, "."))
        return;
    if (path->count && vector_last(path) != '/')
        buffer_add_byte(path, '/');
    buffer_add(path, part, strnlen(part, PATH_MAX));
}

const char *line_table_path(struct line_table *table, u64 number)
{
    if (number >= table->files.count || !*table->files.items[number].name)
        return "";
    struct line_file *file = &table->files.items[number];
    if (!file->path) {
        struct buffer path = { 0 };
        if (file->folder < table->folders.count) {
            add_path_part(&path, table->folders.items[0].name);
            if (file->folder)
                add_path_part(&path, table->folders.items[file->folder].name);
        }
        add_path_part(&path, file->name);
        file->path = (char *)buffer_text(&path);
    }
    return file->path;
}

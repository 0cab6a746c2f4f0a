#include "binary/unwind/frame_height.h"

#include <string.h>

#include "arch/code.h"
#include "base/scope.h"
#include "base/text.h"

enum { PARTS_MAX = 8, CODE_MAX_BYTES = 512 << 10 };

struct reader {
    struct elf_file *file;
    struct unwind_table *table;
    u8 base;
    struct code_range parts[PARTS_MAX];
    size_t part_count;
    u64 size;
    unwind_rows rows;
};

// A search among the symbols of functions: by name if there is one, and else by address.
struct search {
    u64 elf_addr;
    const char *name;
    size_t name_size;
    struct elf_symbol found;
    u32 count;
};

static bool match_symbol(void *context, const struct elf_symbol *symbol)
{
    struct search *search = context;
    bool matches = search->name ? strncmp(symbol->name, search->name, search->name_size) == 0 &&
                                      !symbol->name[search->name_size]
                                : search->elf_addr - symbol->elf_addr < symbol->size;
    if (symbol->type == STT_FUNC && matches && symbol->elf_addr != search->found.elf_addr) {
        search->found = *symbol;
        search->count++;
    }
    return true;
}

static bool find_bounds(const struct reader *reader, u64 elf_addr, struct code_range *out)
{
    if (unwind_table_function(reader->table, elf_addr, &out->start, &out->end))
        return true;
    struct search search = { .elf_addr = elf_addr };
    elf_file_each_symbol(reader->file, match_symbol, &search);
    *out = (struct code_range){ search.found.elf_addr, search.found.elf_addr + search.found.size };
    // V8's builtins take their callers' arguments off the stack.
    return search.count == 1 && !text_starts_with(search.found.name, "Builtins_");
}

static bool is_in_frame(struct reader *reader, u64 elf_addr)
{
    unwind_table_rows(reader->table, elf_addr, elf_addr + 1, &reader->rows);
    return unwind_rule_base(&reader->rows.items[0].rule) == reader->base;
}

static bool is_read(const struct reader *reader, u64 elf_addr)
{
    for (size_t i = 0; i < reader->part_count; i++) {
        if (elf_addr >= reader->parts[i].start && elf_addr < reader->parts[i].end)
            return true;
    }
    return false;
}

static bool read_part(struct reader *reader, u64 elf_addr, struct function_code *out)
{
    struct code_range part;
    if (reader->part_count == PARTS_MAX || !find_bounds(reader, elf_addr, &part) ||
        part.end <= part.start || part.end - part.start > CODE_MAX_BYTES - reader->size)
        return false;
    u64 size = part.end - part.start;
    struct bytes code = elf_file_bytes_at(reader->file, part.start);
    if (code.size < size)
        return false;
    reader->size += size;
    reader->parts[reader->part_count++] = part;

    unwind_table_rows(reader->table, part.start, part.end, &reader->rows);
    size_t row = 0;
    for (u64 at = 0; at < size; at += vector_last(&out->lines).instruction.size) {
        struct function_line line = {
            .instruction =
                instruction_decode((struct bytes){ code.data + at, size - at }, part.start + at),
        };
        while (row + 1 < reader->rows.count &&
               reader->rows.items[row + 1].elf_addr <= part.start + at)
            row++;
        line.is_in_frame = unwind_rule_base(&reader->rows.items[row].rule) == reader->base;
        *(u32 *)map_insert(&out->indexes, &line.instruction.elf_addr, NULL) = (u32)out->lines.count;
        vector_push(&out->lines, line);
    }
    return true;
}

static bool is_jump(const struct instruction *instruction)
{
    return instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH;
}

// A jump that takes the frame along is no tail call.
static bool read_linked_parts(struct reader *reader, struct function_code *out)
{
    for (size_t i = 0; i < out->lines.count; i++) {
        struct function_line line = out->lines.items[i];
        u64 target = line.instruction.target;
        if (line.is_in_frame && is_jump(&line.instruction) && !is_read(reader, target) &&
            is_in_frame(reader, target) && !read_part(reader, target, out))
            return false;
    }
    return true;
}

// A split-off part that never jumps back is tied to its function only by its name.
static bool read_parent(struct reader *reader, struct function_code *out)
{
    struct search part = { .elf_addr = reader->parts[0].start };
    elf_file_each_symbol(reader->file, match_symbol, &part);
    const char *suffix = part.count == 1 ? strstr(part.found.name, ".cold") : NULL;
    if (!suffix)
        return true;
    struct search parent = { .name = part.found.name,
                             .name_size = (size_t)(suffix - part.found.name) };
    elf_file_each_symbol(reader->file, match_symbol, &parent);
    return parent.count != 1 ||
           (read_part(reader, parent.found.elf_addr, out) && read_linked_parts(reader, out));
}

// That of the function that holds `elf_addr`. It has no lines if its bounds are unknown, or if it
// is too large.
static struct function_code function_code_read(struct elf_file *file, struct unwind_table *table,
                                               u64 elf_addr, u8 base)
{
    struct function_code code = { .indexes = map_of(u64, u32) };
    struct reader reader = { .file = file, .table = table, .base = base };
    bool is_whole = read_part(&reader, elf_addr, &code) && read_linked_parts(&reader, &code);
    if (is_whole && reader.part_count == 1 && is_in_frame(&reader, reader.parts[0].start))
        is_whole = read_parent(&reader, &code);
    vector_free(&reader.rows);
    if (!is_whole)
        code.lines.count = 0;
    for (size_t i = 0; i < code.lines.count; i++) {
        const struct instruction *instruction = &code.lines.items[i].instruction;
        u32 target =
            is_jump(instruction) ? function_code_find(&code, instruction->target) : NO_LINE;
        if (target != NO_LINE)
            code.lines.items[target].is_jumped_to = true;
    }
    return code;
}

static void function_code_free(struct function_code *code)
{
    vector_free(&code->lines);
    map_free(&code->indexes);
}

struct frame_height frame_height_find(struct elf_file *file, struct unwind_table *table,
                                      u64 elf_addr, u8 base)
{
    scoped(function_code_free) struct function_code code =
        function_code_read(file, table, elf_addr, base);
    u32 index = NO_LINE;
    for (u64 back = 0; back < INSTRUCTION_MAX_SIZE && index == NO_LINE; back++)
        index = function_code_find(&code, elf_addr - back);
    return index == NO_LINE ? (struct frame_height){ 0 } : frame_height_at(&code, index, base);
}

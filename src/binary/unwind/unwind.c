#include "binary/unwind/unwind.h"

#include <dwarf.h>

#include "arch/builtin_rules.h"
#include "arch/instruction.h"
#include "arch/known_stubs.h"
#include "base/alloc.h"
#include "binary/elf/elf_code.h"
#include "binary/go/go_rules.h"
#include "binary/unwind/cfi_program.h"
#include "binary/unwind/infer_rules.h"

enum { CLONE_SIZE_MAX = 128 };

// Each is asked only about what those before it leave out.
enum source { SOURCE_EH_FRAME, SOURCE_GO, SOURCE_DEBUG_FRAME, SOURCE_CODE };

struct unwind_table {
    struct elf_file *file;
    struct cfi_table eh_frame;
    struct cfi_table debug_frame;
    bool go_sought;
    bool go_unreadable;
    struct go_table *go;
    struct code_rules code;
    struct code_range builtins, jit_caller;
    unwind_rows builtin_rows; // For all of them, once any is needed.
};

// A function that one of the tables describes.
struct described {
    u64 start;
    u64 end;
    union {
        struct cfi_entry entry;
        struct go_function go;
    };
};

struct unwind_table *unwind_table_new(struct elf_file *file)
{
    struct unwind_table *table = alloc_new(struct unwind_table);
    table->file = file;
    table->eh_frame = (struct cfi_table){ .file = file, .format = CFI_EH_FRAME };
    table->debug_frame = (struct cfi_table){ .file = file, .format = CFI_DEBUG_FRAME };
    table->code = (struct code_rules){ .file = file };
    return table;
}

void unwind_table_free(struct unwind_table *table)
{
    if (!table)
        return;
    cfi_table_free(&table->eh_frame);
    cfi_table_free(&table->debug_frame);
    go_table_free(table->go);
    code_rules_free(&table->code);
    vector_free(&table->builtin_rows);
    free(table);
}

static struct cfi_table *cfi_of(struct unwind_table *table, enum source source)
{
    return source == SOURCE_EH_FRAME ? &table->eh_frame : &table->debug_frame;
}

static struct go_table *go_of(struct unwind_table *table)
{
    if (!table->go_sought) {
        table->go = go_table_new(table->file);
        table->go_unreadable = !table->go && go_table_expected(table->file);
    }
    table->go_sought = true;
    return table->go;
}

// The first function that overlaps [start, end).
static bool find(struct unwind_table *table, enum source source, u64 start, u64 end,
                 struct described *out)
{
    if (start >= end)
        return false;
    if (source == SOURCE_GO ? !go_of(table) || !go_table_find(table->go, start, end, &out->go)
                            : !cfi_table_find(cfi_of(table, source), start, end, &out->entry))
        return false;
    out->start = source == SOURCE_GO ? out->go.start : out->entry.start;
    out->end = source == SOURCE_GO ? out->go.end : out->entry.end;
    return out->start < end;
}

// The stretch without unwind data around [start, end), as far as inference looks.
static struct code_range surroundings(struct unwind_table *table, u64 start, u64 end,
                                      struct code_range asked)
{
    struct code_range range = {
        start == asked.start ? start - min_u64(start, CODE_CONTEXT_SIZE) : start,
        end == asked.end ? end + min_u64(~end, CODE_CONTEXT_SIZE) : end,
    };
    struct described function;
    for (enum source source = 0; source < SOURCE_CODE; source++) {
        while (find(table, source, range.start, start, &function))
            range.start = min_u64(function.end, start);
        if (find(table, source, end, range.end, &function))
            range.end = max_u64(function.start, end);
    }
    return range;
}

static bool is_padding(const struct unwind_table *table, u64 start, u64 end)
{
    struct bytes code = elf_file_bytes_at(table->file, start);
    return code.size >= end - start &&
           instruction_only_padding((struct bytes){ code.data, end - start });
}

// Some assembly has an entry without a single instruction, and yet makes a frame at once.
static bool is_belied(const struct unwind_table *table, const struct cfi_entry *entry)
{
    enum { FIRST_INSTRUCTIONS = 3 };
    for (size_t i = 0; i < entry->program.size; i++) {
        if (entry->program.data[i] != DW_CFA_nop)
            return false;
    }
    u64 elf_addr = entry->start;
    for (int i = 0; i < FIRST_INSTRUCTIONS && elf_addr < entry->end; i++) {
        struct instruction next =
            instruction_decode(elf_file_bytes_at(table->file, elf_addr), elf_addr);
        if (next.effect == EFFECT_PUSH || (next.effect == EFFECT_COPY && next.offset < 0 &&
                                           next.operand == REGISTER_SP && next.base == REGISTER_SP))
            return true;
        if (next.flow != FLOW_NEXT || next.effect == EFFECT_POP || next.effect == EFFECT_ALIGN)
            break;
        elf_addr += next.size;
    }
    return false;
}

static void add_entry_rows(struct unwind_table *table, enum source source,
                           const struct cfi_entry *entry, struct code_range wanted,
                           unwind_rows *out)
{
    cfi_program_rows(cfi_of(table, source), entry, wanted.start, wanted.end, out);
    struct unwind_rule said = vector_last(out).rule;
    if (said.kind == RULE_OFFSET && rule_is_frameless(&said) && is_belied(table, entry)) {
        unwind_rows_add(out, wanted.start, unwind_rule_of_kind(RULE_NONE));
        code_rules_rows(&table->code, (struct code_range){ entry->start, entry->end }, wanted, out);
    }
    // Where glibc's clone returns in two threads, its entry on arm64 speaks only of the parent.
    if (HAS_LINK_REGISTER && entry->end - entry->start <= CLONE_SIZE_MAX) {
        struct code_segment code = elf_code_segment(table->file, wanted.start);
        known_stubs_mark_syscalls(&code, wanted, out);
    }
}

// Appends the rows for [start, end), a part of `asked`, from this source and those after it.
static void add_rows(struct unwind_table *table, enum source source, u64 start, u64 end,
                     struct code_range asked, unwind_rows *out)
{
    if (start >= end)
        return;
    if (source != SOURCE_EH_FRAME && is_padding(table, start, end)) {
        // During the signal trampoline's system call, the pc is just past its end.
        start += vector_last(out).rule.kind == RULE_SIGNAL;
        if (start < end)
            unwind_rows_add(out, start, unwind_rule_of_kind(RULE_NONE));
        return;
    }
    unwind_rows_add(out, start, unwind_rule_of_kind(RULE_NONE));
    if (source == SOURCE_CODE) {
        code_rules_rows(&table->code, surroundings(table, start, end, asked),
                        (struct code_range){ start, end }, out);
        return;
    }
    for (struct described function; find(table, source, start, end, &function);
         start = function.end) {
        add_rows(table, source + 1, start, function.start, asked, out);
        u64 from = max_u64(start, function.start);
        u64 to = min_u64(end, function.end);
        if (source == SOURCE_GO)
            go_rules_rows(table->file, table->go, &function.go, from, to, out);
        else
            add_entry_rows(table, source, &function.entry, (struct code_range){ from, to }, out);
    }
    add_rows(table, source + 1, start, end, asked, out);
}

void unwind_table_set_builtins(struct unwind_table *table, u64 start, u64 end)
{
    table->builtins = (struct code_range){ start, end };
}

void unwind_table_set_jit_caller(struct unwind_table *table, u64 start, u64 end)
{
    table->jit_caller = (struct code_range){ start, end };
}

// A row that reaches beyond the function does no harm, since the JIT declines what is not its own.
static void mark_jit_caller(const struct unwind_table *table, unwind_rows *rows)
{
    struct code_range range = table->jit_caller;
    for (size_t i = 0; range.end && i < rows->count; i++) {
        struct unwind_row *row = &rows->items[i];
        if (row->elf_addr - range.start < range.end - range.start && row->rule.kind == RULE_OFFSET)
            row->rule.flags |= RULE_JIT_FRAME;
    }
}

static void add_builtin_rows(struct unwind_table *table, u64 start, u64 end, unwind_rows *out)
{
    const unwind_rows *rows = &table->builtin_rows;
    if (!rows->count) {
        struct code_range all = table->builtins;
        struct code_segment code = { all.start, elf_file_bytes_at(table->file, all.start) };
        code.bytes.size = min_u64(code.bytes.size, all.end - all.start);
        builtin_rules_rows(&code, &table->builtin_rows);
    }
    size_t first = 0;
    for (size_t after = rows->count; after - first > 1;) {
        size_t middle = (first + after) / 2;
        *(rows->items[middle].elf_addr <= start ? &first : &after) = middle;
    }
    for (size_t i = first; i < rows->count && rows->items[i].elf_addr < end; i++)
        unwind_rows_add(out, max_u64(start, rows->items[i].elf_addr), rows->items[i].rule);
}

void unwind_table_rows(struct unwind_table *table, u64 start, u64 end, unwind_rows *out)
{
    out->count = 0;
    unwind_rows_add(out, start, unwind_rule_of_kind(RULE_NONE));
    u64 from = max_u64(start, table->builtins.start), to = min_u64(end, table->builtins.end);
    if (from >= to) {
        add_rows(table, SOURCE_EH_FRAME, start, end, (struct code_range){ start, end }, out);
        mark_jit_caller(table, out);
        return;
    }
    add_rows(table, SOURCE_EH_FRAME, start, from, (struct code_range){ start, from }, out);
    add_builtin_rows(table, from, to, out);
    if (to < end)
        unwind_rows_add(out, to, unwind_rule_of_kind(RULE_NONE));
    add_rows(table, SOURCE_EH_FRAME, to, end, (struct code_range){ to, end }, out);
}

bool unwind_table_function(struct unwind_table *table, u64 elf_addr, u64 *start, u64 *end)
{
    for (enum source source = 0; source < SOURCE_CODE; source++) {
        struct described function;
        if (find(table, source, elf_addr, elf_addr + 1, &function)) {
            *start = function.start;
            *end = function.end;
            return true;
        }
    }
    return false;
}

bool unwind_table_next_function(struct unwind_table *table, u64 start, u64 end, u64 *out)
{
    struct described function;
    if (!find(table, SOURCE_EH_FRAME, start, end, &function))
        return false;
    *out = function.start;
    return true;
}

const char *unwind_table_go_name(struct unwind_table *table, u64 elf_addr)
{
    struct described function;
    return find(table, SOURCE_GO, elf_addr, elf_addr + 1, &function) ? function.go.name : "";
}

const char *unwind_table_problem(const struct unwind_table *table)
{
    if (table->eh_frame.corrupt)
        return "its .eh_frame is corrupt";
    if (table->go_unreadable)
        return "its .gopclntab is corrupt, or older than Go 1.18";
    if (table->go && go_table_corrupt(table->go))
        return "its .gopclntab is corrupt";
    return table->debug_frame.corrupt ? "its .debug_frame is corrupt" : NULL;
}

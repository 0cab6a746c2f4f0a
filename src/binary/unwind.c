#include "binary/unwind.h"

#include "base/memory.h"
#include "binary/cfi_program.h"
#include "binary/unwind_rows.h"

struct unwind_table {
    struct cfi_table eh_frame;
    struct cfi_table debug_frame;
};

struct unwind_table *unwind_table_new(struct elf_file *file)
{
    struct unwind_table *table = memory_new(struct unwind_table);
    table->eh_frame = (struct cfi_table){ .file = file, .format = CFI_EH_FRAME };
    table->debug_frame = (struct cfi_table){ .file = file, .format = CFI_DEBUG_FRAME };
    return table;
}

void unwind_table_free(struct unwind_table *table)
{
    if (!table)
        return;
    cfi_table_free(&table->eh_frame);
    cfi_table_free(&table->debug_frame);
    free(table);
}

void unwind_table_rows(struct unwind_table *table, u64 start, u64 end, unwind_rows *out)
{
    out->count = 0;
    unwind_rows_add(out, start, unwind_rule_of_kind(RULE_NONE));
    struct cfi_entry entry;
    for (; start < end && cfi_table_find(&table->eh_frame, start, end, &entry); start = entry.end) {
        cfi_program_rows(&table->eh_frame, &entry, max_u64(start, entry.start),
                         min_u64(end, entry.end), out);
        if (entry.end < end)
            unwind_rows_add(out, entry.end, unwind_rule_of_kind(RULE_NONE));
    }
}

bool unwind_table_function(struct unwind_table *table, u64 elf_addr, u64 *start, u64 *end)
{
    struct cfi_entry entry;
    if (!cfi_table_find(&table->eh_frame, elf_addr, elf_addr + 1, &entry) &&
        !cfi_table_find(&table->debug_frame, elf_addr, elf_addr + 1, &entry))
        return false;
    *start = entry.start;
    *end = entry.end;
    return true;
}

const char *unwind_table_problem(const struct unwind_table *table)
{
    return table->eh_frame.corrupt      ? "its .eh_frame is corrupt"
           : table->debug_frame.corrupt ? "its .debug_frame is corrupt"
                                        : NULL;
}

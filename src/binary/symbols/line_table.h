// One unit's part of .debug_line, DWARF 2 to 5.
//
// libdw's reader sorts the rows of all sequences into one list. The rows of functions that the
// linker discarded, which start at address 0, then mingle with those of live code and give it wrong
// lines. This one keeps sequences apart, and holds only a place to resume from for every few rows.
#pragma once

#include "binary/elf/elf_file.h"

struct line_sections {
    struct bytes line;
    struct bytes line_str;
    struct bytes str;
};

struct line_table;

// Never fails. `folder` is the unit's working folder or NULL. With `code` NULL, only the list of
// files is read. All must outlive the result.
struct line_table *line_table_new(const struct line_sections *sections, u64 offset,
                                  const char *folder, const struct elf_file *code);
void line_table_free(struct line_table *table);

bool line_table_corrupt(const struct line_table *table);
bool line_table_find(const struct line_table *table, u64 elf_addr, u64 *file, u32 *line);

// The path of the file of that number, or "". It lives as long as the table.
const char *line_table_path(struct line_table *table, u64 number);

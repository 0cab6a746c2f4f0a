// The code symbols of one or more ELF files that describe the same program, by address.
#pragma once

#include "binary/elf/elf_file.h"
#include "binary/elf/range_index.h"

// All zeros is an empty table.
struct symbol_table {
    range_index ranges; // A value is an index of `names`.
    vector(struct table_name) names;
    vector(struct table_unit) units;
    bool has_locals;
};

// The file must outlive the table. Seal the table after the last one.
void symbol_table_add(struct symbol_table *table, struct elf_file *file);
void symbol_table_seal(struct symbol_table *table);
void symbol_table_free(struct symbol_table *table);

struct table_symbol {
    const char *name; // Still mangled.
    u64 elf_addr, size;
    const char *unit; // These two are as in struct elf_symbol.
    u32 unit_number;
};

// The innermost symbol that holds the address, or all zeros. Of several names for the same code it
// has the most public one.
struct table_symbol symbol_table_find_symbol(const struct symbol_table *table, u64 elf_addr);

// Its name, or NULL.
static inline const char *symbol_table_find(const struct symbol_table *table, u64 elf_addr)
{
    return symbol_table_find_symbol(table, elf_addr).name;
}

// The name of the indirect function whose resolver starts at the address, or NULL.
const char *symbol_table_find_indirect(const struct symbol_table *table, u64 elf_addr);

// A symbol without a size, as assembly often has.
struct symbol_label {
    const char *name;
    u64 elf_addr;
    bool among_locals; // Its table kept local functions, so no stripped one can follow it.
};

// The label that precedes the address in its section, with no other symbol between them.
bool symbol_table_find_label(const struct symbol_table *table, u64 elf_addr,
                             struct symbol_label *out);

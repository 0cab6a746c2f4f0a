// Names for code that has no symbol, but whose machine code says whom it serves.
#pragma once

#include "binary/symbols/symbol_table.h"

// The function, still mangled, that the PLT stub at the address leads to; or NULL.
const char *stub_plt_target(struct elf_file *file, const struct symbol_table *table, u64 elf_addr);

// The one exported function that does nothing but jump to `function_start`, or NULL. Most of the
// vDSO's code is reached that way.
const char *stub_jumping_to(struct elf_file *file, const struct symbol_table *table,
                            u64 function_start);

// Copies a function's machine code from its file, and says where each instruction comes from.
// These touch only what look-ups of names do, and so need no lock.
#pragma once

#include "binary/symbols/symbols.h"
#include "recording/machine_code.h"

// All that `code` has without bytes.
void code_name_file(struct machine_code *code, const struct elf_file *elf, const char *path);

// For a range that symbols_extent gave. False if the file does not have it. Free `out` either way.
must_use bool code_copy(const struct elf_file *elf, const char *path, u64 start, u64 end,
                        struct machine_code *out);

// Sets the sites and the callees of code that has none.
void code_describe(struct machine_code *code, struct symbols *symbols);

// Finds the files that hold what was stripped from a program. Each is checked to belong to it.
#pragma once

#include "binary/symbols.h"

// Any of them may be NULL.
struct debug_files {
    struct elf_file *separate;   // With DWARF, a symbol table or both.
    struct elf_file *supplement; // What dwz moved out of the DWARF.
    struct elf_file *mini;       // MiniDebugInfo: symbols that .dynsym lacks.
    char *problem;               // Why a file that was found, or wanted, is not among them.
};

// The arguments are those of symbols_new().
void debug_files_find(struct debug_files *out, struct elf_file *file, const char *path,
                      const struct root *root, struct symbol_search *search);
void debug_files_free(struct debug_files *files);

// Whether any of the DWARF of `file` may have read as zeros: see lazy_image.h. Ask after reading.
bool debug_files_have_losses(const struct debug_files *files, const struct elf_file *file);

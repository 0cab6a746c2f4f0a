// The symbols by which a runtime is recognised, and the way to its variables.
#pragma once

#include "binary/elf/elf_file.h"

// Whether the file defines or uses a dynamic symbol whose name ends so. It is cheap.
bool exports_mention(struct elf_file *elf, const char *name);

// Fills `out`, by the index of each name. One that the file does not define is all zeros.
void exports_find(struct elf_file *elf, const char *const *names, size_t count,
                  struct elf_symbol *out);

// For variable_address() in walk/variable.h, once the bias is added. 0 if there is no such symbol.
u64 exports_variable(struct elf_file *elf, const struct elf_symbol *symbol);

static inline bool exports_hold(const struct elf_symbol *function, u64 elf_addr)
{
    return elf_addr - function->elf_addr < function->size;
}

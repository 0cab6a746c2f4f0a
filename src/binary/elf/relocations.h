// The relocations that the loader applies to a file.
#pragma once

#include "binary/elf/elf_file.h"

// Visits those of the PLT and then the others, until `visit` returns false. It goes from the end,
// since a long run of relative relocations comes first.
void elf_each_relocation(struct elf_file *file,
                         bool (*visit)(void *context, const Elf64_Rela *relocation), void *context);

// The name of the symbol that it refers to, or "".
const char *elf_relocation_symbol(struct elf_file *file, const Elf64_Rela *relocation);

// The elf_addr of the word in which the loader leaves that symbol's address, or 0. A library
// reaches its own variables so, since a program that uses one may hold it in the library's place.
u64 elf_symbol_slot(struct elf_file *file, const char *name);

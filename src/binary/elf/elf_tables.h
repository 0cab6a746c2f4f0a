// The parts of an ELF file that functions are unwound and named by: its headers, symbols and unwind
// data. A lazy image copies them early, so that only lines and inlined functions depend on the file
// staying within reach.
#pragma once

#include "binary/elf/elf_file.h"

u64 elf_tables_size(const struct elf_file *file);

// False if any of them is lost. It does nothing unless the file is a lazy image.
bool elf_tables_fetch(const struct elf_file *file, enum chunk_hold hold);

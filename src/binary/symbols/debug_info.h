// Inlined functions, files and lines from DWARF. Only units that hold an address asked for are
// read.
#pragma once

#include "binary/symbols/debug_file.h"

struct debug_info;

// Never fails. `code` is the file that is mapped, and `debug` the one with its DWARF, which may be
// the same. All must outlive the result.
struct debug_info *debug_info_new(const struct elf_file *code, struct elf_file *debug,
                                  struct debug_files *files);
void debug_info_free(struct debug_info *info);

// As symbols_lookup(), but a name is "" where DWARF has none. The texts live as long as `info`.
void debug_info_lookup(struct debug_info *info, u64 elf_addr, symbol_frames *out);

bool debug_info_corrupt(const struct debug_info *info);

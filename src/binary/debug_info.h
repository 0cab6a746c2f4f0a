// Inlined functions, files and lines from DWARF. Only units that hold an address asked for are
// read.
#pragma once

#include "binary/symbols.h"

struct debug_info;

// Never fails. `code` is the file that is mapped, `debug` the one with its DWARF (which may be the
// same), and `supplement` the dwz file that `debug` refers to, or NULL. Split units are
// looked for with the rights of `root`. All must outlive the
// result.
struct debug_info *debug_info_new(const struct elf_file *code, struct elf_file *debug,
                                  struct elf_file *supplement, const struct root *root);
void debug_info_free(struct debug_info *info);

// As symbols_lookup(), but a name is "" where DWARF has none. The texts live as long as `info`.
void debug_info_lookup(struct debug_info *info, u64 elf_addr, symbol_frames *out);

bool debug_info_corrupt(const struct debug_info *info);

// Opens libdw on only those sections of a file that name code.
//
// Left to itself, libdw would decompress every debug section, fail on zstd, and open whatever path
// the file gives for its dwz supplement. So it is shown a small ELF image of our making, whose
// sections point at the real file's data.
#pragma once

#include <elfutils/libdw.h>

#include "binary/elf/elf_file.h"

// All zeros is a closed one.
struct dwarf_handle {
    Dwarf *dwarf;
    Elf *elf;
    struct elf_skeleton *image;
};

struct dwarf_sections {
    struct bytes info, abbrev, str, str_offsets, line_str, addr, ranges, rnglists;
};

// The file must outlive the handle, which is to be closed even after a failure.
bool dwarf_handle_open(struct dwarf_handle *handle, struct elf_file *file);
bool dwarf_handle_open_sections(struct dwarf_handle *handle, const struct dwarf_sections *sections);
void dwarf_handle_close(struct dwarf_handle *handle);

// The value of an attribute that is an offset or an index, or 0 for NULL. libdw would check it
// against a section that it may not have been shown.
u64 dwarf_handle_offset(const Dwarf_Attribute *attribute);

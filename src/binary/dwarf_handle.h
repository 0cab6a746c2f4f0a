// Opens libdw on only those sections of a file that name code.
//
// Left to itself, libdw would decompress every debug section, fail on zstd, and open whatever path
// the file gives for its dwz supplement. So it is shown a small ELF image of our making, whose
// sections point at the real file's data.
#pragma once

#include <elfutils/libdw.h>

#include "base/root.h"
#include "binary/elf_file.h"

// All zeros is a closed one.
struct dwarf_handle {
    Dwarf *dwarf;
    Elf *elf;
    struct stand_in *image;
};

// The file must outlive the handle, which is to be closed even after a failure.
bool dwarf_handle_open(struct dwarf_handle *handle, struct elf_file *file);
void dwarf_handle_close(struct dwarf_handle *handle);

// The root of a skeleton unit's other half, from its .dwo file, if that is safe to open and
// the user of `root` could read it.
bool dwarf_handle_split_unit(Dwarf_Die *skeleton, const struct root *root, Dwarf_Die *out);

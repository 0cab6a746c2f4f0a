// The functions of one DWARF unit, and what was inlined into them. The unit is walked once, at the
// first question, and a function's body once more when an address first falls in it.
#pragma once

#include <elfutils/libdw.h>

#include "base/map.h"
#include "binary/elf/elf_file.h"
#include "binary/elf/range_index.h"
#include "binary/symbols/split_ranges.h"

typedef vector(Dwarf_Die) dwarf_dies;

struct dwarf_unit {
    Dwarf_Die root;
    const struct elf_file *code;
    const struct split_ranges *split; // To be set for a unit from split_dwarf.h.
    bool indexed;
    bool corrupt;
    range_index functions; // By elf_addr. A value is the address of a DIE.
    range_index scopes;    // What can qualify a name, by the addresses of the DIEs within it.
    struct map bodies;     // Address of a function's DIE -> its stretch of `inlines`.
    vector(struct inlined_call) inlines;
    vector(struct code_range) ranges;
    u64 ranges_read;
};

void dwarf_unit_init(struct dwarf_unit *unit, Dwarf_Die root, const struct elf_file *code);
void dwarf_unit_free(struct dwarf_unit *unit);

// Replaces `out` with the function that holds the address and then each call inlined into it.
void dwarf_unit_chain(struct dwarf_unit *unit, u64 elf_addr, dwarf_dies *out);

// The namespace, type or function that directly holds a DIE of this unit.
bool dwarf_unit_parent(struct dwarf_unit *unit, const Dwarf_Die *die, Dwarf_Die *out);

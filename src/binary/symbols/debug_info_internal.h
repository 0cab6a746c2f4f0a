// What debug_info.c and debug_function.c share.
#pragma once

#include "base/interner.h"
#include "binary/symbols/debug_info.h"
#include "binary/symbols/dwarf_handle.h"
#include "binary/symbols/dwarf_unit.h"
#include "binary/symbols/line_table.h"
#include "binary/symbols/split_dwarf.h"

struct unit {
    struct dwarf_unit dies;
    struct line_table *lines;
    struct line_table *files; // In place of `lines`, for a unit that only declares things.
    struct unit *split;       // For a skeleton: its other half, if that was found.
    bool is_skeleton;
    bool opened;
};

struct debug_info {
    const struct elf_file *code;
    struct split_dwarf *split;
    struct dwarf_handle main;
    struct dwarf_handle supplement;
    struct line_sections sections, supplement_sections;
    range_index listed;  // From .debug_aranges. A value is the offset of a unit's header.
    range_index scanned; // The same from the units themselves, made at the first miss.
    bool has_scanned;
    struct map units; // Dwarf_CU * -> struct unit *
    struct map
        functions; // Address of a function's DIE -> its struct symbol_frame, without a place.
    struct interner texts;
    dwarf_dies chain;
    bool corrupt;
};

// The unit that holds a DIE.
struct unit *debug_info_unit(struct debug_info *info, Dwarf_Die *die);

// NULL if the unit has none.
struct line_table *debug_info_line_table(const struct line_sections *sections, Dwarf_Die *root,
                                         const struct elf_file *code);

// A frame without its place, for a function or an inlined call in the code of `unit`.
struct symbol_frame debug_info_function(struct debug_info *info, struct unit *unit, Dwarf_Die *die);

static inline u64 number_of(Dwarf_Attribute *attribute)
{
    Dwarf_Word number;
    return dwarf_formudata(attribute, &number) == 0 ? number : 0;
}

// The range lists of a split unit. They count from the skeleton's address, of which libdw knows
// only if it has opened both halves itself.
#pragma once

#include <elfutils/libdw.h>

#include "base/cursor.h"

// Each section starts at this unit's part of it.
struct split_ranges {
    u16 version;
    Dwarf_Addr base;
    struct bytes addresses; // .debug_addr
    struct bytes lists;     // .debug_rnglists.dwo, or before DWARF 5 the program's .debug_ranges.
};

struct range_reader {
    const struct split_ranges *unit;
    struct cursor in;
    u64 base;
};

// `list` is a DW_AT_ranges of that unit.
struct range_reader split_ranges_open(const struct split_ranges *unit, Dwarf_Attribute *list);

// Takes one entry. One that only changes the base gives an empty range. False at the end of the
// list, and then `in` has failed if that was corrupt.
bool split_ranges_next(struct range_reader *reader, u64 *start, u64 *end);

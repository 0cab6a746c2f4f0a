// With -gsplit-dwarf a program keeps only lines and a skeleton of each unit. The rest of a unit is
// in a .dwo file, or in a .dwp package of many.
//
// libdw would open .dwo files by itself, with our credentials and in our root, and 0.188 reads no
// packages. So each unit is found here, and shown to libdw as a file of its own.
#pragma once

#include "binary/symbols/debug_file.h"
#include "binary/symbols/split_ranges.h"

struct split_dwarf;

struct split_unit {
    Dwarf_Die root;
    struct split_ranges ranges;
};

// `debug` has the skeletons. Both must outlive the result.
struct split_dwarf *split_dwarf_new(struct debug_files *files, struct elf_file *debug);
void split_dwarf_free(struct split_dwarf *split);

bool split_dwarf_is_skeleton(Dwarf_Die *root);

// A skeleton's other half, which lives as long as `split`. NULL if it is not to be had, and then
// the debug files have that as their problem.
const struct split_unit *split_dwarf_unit(struct split_dwarf *split, Dwarf_Die *skeleton);

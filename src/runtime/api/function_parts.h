// An optimised build moves a function's cold paths elsewhere, and a stripped file does not name
// them.
#pragma once

#include "binary/unwind/unwind.h"
#include "runtime/api/text_range.h"

void function_parts_add(text_ranges *ranges, u64 start, u64 end);

// Adds the parts that those in `ranges` jump to.
void function_parts_complete(struct elf_file *elf, struct unwind_table *unwind,
                             text_ranges *ranges);

// Runs the instructions of a call frame entry.
#pragma once

#include "binary/unwind/cfi_table.h"
#include "binary/unwind/unwind.h"

// Appends the rows for [start, end), which lies within the entry. A corrupt entry gets RULE_NONE
// and marks the table.
void cfi_program_rows(struct cfi_table *table, const struct cfi_entry *entry, u64 start, u64 end,
                      unwind_rows *out);

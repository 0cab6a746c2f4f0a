// Unwind rules for Go functions, from the stack depths in Go's own table. Frame pointers alone
// would skip the caller in prologues and in leaves that have no frame.
#pragma once

#include "arch/unwind_rows.h"
#include "binary/go/go_table.h"

// Appends the rows for [start, end), which lies within the function.
void go_rules_rows(const struct elf_file *file, const struct go_table *table,
                   const struct go_function *function, u64 start, u64 end, unwind_rows *out);

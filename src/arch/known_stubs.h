// Well-known scraps of code whose frames no analysis of a function could tell.
#pragma once

#include "arch/code.h"
#include "arch/unwind_rows.h"

// Appends the rows for `wanted`, a part of a procedure linkage table that starts at `table_addr`.
void known_stubs_plt_rows(const struct code_segment *code, u64 table_addr, struct code_range wanted,
                          unwind_rows *out);

// Corrects the rows for `range`, which are the last in `rows`, at signal trampolines and where
// clone returns in two threads.
void known_stubs_mark_syscalls(const struct code_segment *code, struct code_range range,
                               unwind_rows *rows);

// The same for code that nothing calls, such as that at the file's entry point.
void known_stubs_mark_root(const struct code_segment *code, u64 start, struct code_range range,
                           unwind_rows *rows);

// Sets the rule in as much of [start, end) as lies in `range`.
void known_stubs_overlay(unwind_rows *rows, struct code_range range, u64 start, u64 end,
                         struct unwind_rule rule);

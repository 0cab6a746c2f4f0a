// Infers unwind rules for a JIT's builtins, such as V8's: a long stretch of code in a file, with no
// unwind data and perhaps no symbols. A builtin either has a frame that the frame pointer points
// at, or leaves that register alone. It may build the frame halfway, take over its caller's, or
// keep the return address in a register.
//
// So where a function starts says little. The rules are found backwards instead, from what the code
// does next: it returns, jumps on through a register, or takes a frame down.
#pragma once

#include "arch/code.h"
#include "arch/unwind_rows.h"

// Appends the rows for all of `code`, and one with RULE_NONE at its end. Code that has a frame gets
// RULE_JIT_FRAME.
void builtin_rules_rows(const struct code_segment *code, unwind_rows *out);

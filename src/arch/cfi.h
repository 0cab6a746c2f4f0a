// What one processor's toolchains write into DWARF call frame information, beyond the standard.
#pragma once

#include "arch/unwind_rows.h"

// Whether the operation is the processor's own, has no operands, and changes nothing in a rule.
bool cfi_operation_is_ignored(u8 operation);

// The rule for a CFA whose expression is more than a register, a load and constants.
struct unwind_rule cfi_expression_rule(struct bytes expression);

// Mends what compilers are known to get wrong, in the rule for `elf_addr` and in the rows before it
// from `start` on.
void cfi_correct_rule(unwind_rows *rows, u64 start, u64 elf_addr, struct unwind_rule *rule);

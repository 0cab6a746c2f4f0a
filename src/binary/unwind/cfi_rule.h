// Turns one row of DWARF call frame information into an unwind rule, if it fits one.
#pragma once

#include "arch/rule.h"
#include "base/types.h"

enum cfi_place_kind {
    CFI_UNCHANGED,
    CFI_UNDEFINED,
    CFI_AT_OFFSET,     // *(CFA + number)
    CFI_IS_OFFSET,     // CFA + number
    CFI_IN_REGISTER,   // In register `number`.
    CFI_AT_EXPRESSION, // *expression
    CFI_IS_EXPRESSION,
};

// Where the caller's value of a register is.
struct cfi_place {
    enum cfi_place_kind kind;
    s64 number;
    struct bytes expression;
};

// The registers that a walk cares about.
enum cfi_column { CFI_RETURN, CFI_SP, CFI_FP, CFI_BASE, CFI_COLUMN_COUNT };

struct cfi_row {
    u64 cfa_register;
    s64 cfa_offset;
    struct bytes cfa_expression; // Overrides the two above, unless it is empty.
    struct cfi_place places[CFI_COLUMN_COUNT];
};

struct unwind_rule cfi_rule(const struct cfi_row *row, bool is_signal_frame);

#include "arch/cfi.h"

// They say from where on the return address is signed. Every one is stripped anyway.
enum { NEGATE_RA_STATE_WITH_PC = 0x2c, NEGATE_RA_STATE = 0x2d };

bool cfi_operation_is_ignored(u8 operation)
{
    return operation == NEGATE_RA_STATE || operation == NEGATE_RA_STATE_WITH_PC;
}

// A frame whose size hangs on the length of SVE's vectors has no rule.
struct unwind_rule cfi_expression_rule(struct bytes expression)
{
    return unwind_rule_of_kind(RULE_NONE);
}

void cfi_correct_rule(unwind_rows *rows, u64 start, u64 elf_addr, struct unwind_rule *rule)
{
}

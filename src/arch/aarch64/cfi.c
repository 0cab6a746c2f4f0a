#include "arch/cfi.h"
#include "arch/registers.h"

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

// The loader's resolver counts from its own entry, below the two words that the PLT has pushed.
void cfi_correct_rule(unwind_rows *rows, u64 start, u64 elf_addr, struct unwind_rule *rule)
{
    if (rule->kind != RULE_OFFSET || rule->cfa_register != REGISTER_SP ||
        rule->return_offset != 8 || rule->flags & RULE_RETURN_IN_REGISTER ||
        rule->cfa_offset > INT16_MAX)
        return;
    rule->cfa_offset += 16;
    rule->return_offset -= 16;
    rule->fp_offset -= rule->flags & RULE_FP_SAVED ? 16 : 0;
    rule->base_offset -= rule->flags & RULE_BASE_SAVED ? 16 : 0;
}

#include "arch/cfi.h"

#include <dwarf.h>

#include "arch/step.h"

enum { REGISTER_PC = 16 };

bool cfi_operation_is_ignored(u8 operation)
{
    return false;
}

// sp + offset + (((pc & 15) >= threshold) << 3), which linkers emit for a lazy PLT.
struct unwind_rule cfi_expression_rule(struct bytes expression)
{
    static const u8 before[] = { DW_OP_breg0 + REGISTER_PC, 0, DW_OP_lit15, DW_OP_and };
    static const u8 after[] = { DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus };
    const u8 *at = expression.data;
    if (expression.size != 11 || at[0] != DW_OP_breg0 + REGISTER_SP || at[1] >= 64 ||
        memcmp(at + 2, before, sizeof(before)) != 0 || at[6] < DW_OP_lit0 || at[6] > DW_OP_lit15 ||
        memcmp(at + 7, after, sizeof(after)) != 0)
        return unwind_rule_of_kind(RULE_NONE);
    return (struct unwind_rule){
        .kind = RULE_PLT,
        .cfa_register = REGISTER_SP,
        .cfa_offset = at[1],
        .cfa_addend = (s16)(at[6] - DW_OP_lit0),
    };
}

// In the epilogue of a function that realigns its stack, gcc goes on saying that fp points at the
// saved registers after it has restored them all. They are back by the four-byte `lea` that takes
// the CFA from a register to sp.
void cfi_correct_rule(unwind_rows *rows, u64 start, u64 elf_addr, struct unwind_rule *rule)
{
    if (!(rule->flags & RULE_SAVED_FROM_FP) || rule->kind != RULE_OFFSET ||
        rule->cfa_register != REGISTER_SP || rule->cfa_offset > 16)
        return;
    *rule = rule_at_offset(REGISTER_SP, rule->cfa_offset);
    struct unwind_rule before = vector_last(rows).rule;
    if (before.flags & RULE_SAVED_FROM_FP && before.kind == RULE_OFFSET && elf_addr > start)
        unwind_rows_add(rows, max_u64(elf_addr - 4, start),
                        rule_at_offset(before.cfa_register, before.cfa_offset));
}

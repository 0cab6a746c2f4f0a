#pragma once

#include "arch/registers.h"
#include "arch/rule.h"

// The signal's frame starts with a siginfo_t.
enum { SIGNAL_STACK_OFFSET = 144, SIGNAL_CONTEXT_OFFSET = 312, NEARBY_CODE_BEFORE = A64_BYTES };

typedef u64 nearby_code;

force_inline u32 signal_context_index(u32 number)
{
    return number;
}

force_inline u64 return_address_of(const struct registers *registers, u64 word)
{
    return word & ((1ULL << USER_ADDRESS_BITS) - 1) & ~registers->signature_bits;
}

force_inline bool word_ends_in_indirect_call(u64 code)
{
    return a64_is_blr((u32)(code >> 32));
}

force_inline bool word_ends_in_call(u64 code)
{
    return a64_is_bl((u32)(code >> 32)) || word_ends_in_indirect_call(code);
}

// CFA = register + offset, with the return address where a call leaves it.
force_inline struct unwind_rule rule_at_offset(u8 cfa_register, s32 cfa_offset)
{
    return (struct unwind_rule){
        .kind = RULE_OFFSET,
        .cfa_register = cfa_register,
        .flags = RULE_RETURN_IN_REGISTER,
        .cfa_offset = cfa_offset,
        .return_offset = REGISTER_LINK,
    };
}

force_inline struct unwind_rule rule_at_entry(void)
{
    return rule_at_offset(REGISTER_SP, 0);
}

// A frame record may be anywhere in its frame. RULE_FRAME_POINTER is for one at the top.
force_inline void rule_expand(struct unwind_rule *rule)
{
    if (rule->kind != RULE_FRAME_POINTER)
        return;
    rule->cfa_register = REGISTER_FP;
    rule->cfa_offset = 16;
    rule->return_offset = -8;
    rule->fp_offset = -16;
    rule->flags |= RULE_FP_SAVED | RULE_BASE_LOST;
}

force_inline u32 rule_plt_addend(const struct unwind_rule *rule, u64 pc)
{
    return 0;
}

force_inline void rule_outside_frame(nearby_code code, struct unwind_rule *rule)
{
    u32 before = (u32)code, next = (u32)(code >> 32);
    if (next == A64_PUSH_RECORD || a64_is_ret(next) || before == A64_PUSH_RECORD)
        *rule = rule_at_offset(REGISTER_SP, before == A64_PUSH_RECORD ? 16 : 0);
}

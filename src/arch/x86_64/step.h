#pragma once

#include "arch/registers.h"
#include "arch/rule.h"

enum { SIGNAL_STACK_OFFSET = 16, SIGNAL_CONTEXT_OFFSET = 40, NEARBY_CODE_BEFORE = 1 };

typedef u32 nearby_code;

// The kernel program can have no array of constants here, so each register has a digit.
force_inline u32 signal_context_index(u32 number)
{
#define DIGIT(dwarf, name, perf, signal, encoding) | (u64)(signal) << 4 * (dwarf)
    return (u32)((0 EACH_REGISTER(DIGIT)) >> 4 * number & 0xf);
#undef DIGIT
}

force_inline u64 return_address_of(const struct registers *registers, u64 word)
{
    return word;
}

// Whether the instruction of that size is "call *operand". `mask` and `form` are of its ModRM byte.
force_inline u32 is_call_of_form(u64 code, u32 size, u32 mask, u32 form)
{
    u64 difference = (code >> (64 - 8 * size) & (mask << 8 | 0xff)) ^ (form << 8 | 0xff);
    return (u32)((difference - 1) >> 63); // Without a branch for the verifier to follow.
}

force_inline bool word_ends_in_indirect_call(u64 code)
{
    return is_call_of_form(code, 2, 0xf8, 0xd0) | is_call_of_form(code, 2, 0xf8, 0x10) |
           is_call_of_form(code, 3, 0xff, 0x14) | is_call_of_form(code, 3, 0xf8, 0x50) |
           is_call_of_form(code, 4, 0xff, 0x54) | is_call_of_form(code, 6, 0xff, 0x15) |
           is_call_of_form(code, 6, 0xf8, 0x90) | is_call_of_form(code, 7, 0xff, 0x94) |
           is_call_of_form(code, 7, 0xff, 0x14);
}

force_inline bool word_ends_in_call(u64 code)
{
    return (u8)(code >> 24) == 0xe8 || word_ends_in_indirect_call(code);
}

// CFA = register + offset, with the return address where a call leaves it.
force_inline struct unwind_rule rule_at_offset(u8 cfa_register, s32 cfa_offset)
{
    return (struct unwind_rule){
        .kind = RULE_OFFSET,
        .cfa_register = cfa_register,
        .cfa_offset = cfa_offset,
        .return_offset = -CALL_PUSH_SIZE,
    };
}

force_inline struct unwind_rule rule_at_entry(void)
{
    return rule_at_offset(REGISTER_SP, CALL_PUSH_SIZE);
}

force_inline void rule_expand(struct unwind_rule *rule)
{
    if (rule->kind == RULE_PLT)
        rule->return_offset = -8;
    if (rule->kind != RULE_FRAME_POINTER)
        return;
    rule->cfa_register = REGISTER_FP;
    rule->cfa_offset = 16;
    rule->return_offset = -8;
    rule->fp_offset = -16;
    rule->flags |= RULE_FP_SAVED | RULE_BASE_LOST;
}

// Each stub has 16 bytes, and has pushed a word from the byte in `cfa_addend` on.
force_inline u32 rule_plt_addend(const struct unwind_rule *rule, u64 pc)
{
    return (s64)(pc & 15) >= rule->cfa_addend ? 8 : 0;
}

force_inline void rule_outside_frame(nearby_code code, struct unwind_rule *rule)
{
    u8 opcode = (u8)(code >> 8);
    bool at_push = opcode == 0x55;
    bool at_return = opcode == 0xc3 || opcode == 0xc2;
    bool after_push = code == 0xe5894855 || code == 0xec8b4855; // At "mov %rsp, %rbp".
    if (at_push || at_return || after_push)
        *rule = rule_at_offset(REGISTER_SP, after_push ? 16 : 8);
}

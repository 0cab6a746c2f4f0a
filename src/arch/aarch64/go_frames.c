// A frame has the return address at its bottom, and the caller's frame pointer just below that.
#include "arch/go_frames.h"

#include "arch/aarch64/decode.h"
#include "arch/step.h"

static bool stores_fp(u32 word)
{
    struct transfer transfer;
    return transfer_decode(word, &transfer) && !transfer.is_load &&
           transfer.registers[0] == REGISTER_FP && transfer.offset == -8;
}

// A large frame is filled before the stack pointer moves.
u64 go_frame_pointer_saved(const struct code_segment *code, u64 elf_addr, s32 depth)
{
    if (stores_fp(code_word_at(code, elf_addr - 2 * A64_BYTES)))
        return elf_addr;
    return stores_fp(code_word_at(code, elf_addr)) ? elf_addr + A64_BYTES : UINT64_MAX;
}

struct unwind_rule go_frame_rule(s32 depth, bool frame_pointer_is_saved)
{
    if (!depth)
        return rule_at_entry();
    if (depth > INT16_MAX - 8 - GO_INJECTED_CALL_BYTES)
        return (struct unwind_rule){ .kind = RULE_NONE };
    return (struct unwind_rule){
        .kind = RULE_OFFSET,
        .cfa_register = REGISTER_SP,
        .flags = frame_pointer_is_saved ? RULE_FP_SAVED : 0,
        .cfa_offset = depth,
        .return_offset = (s16)-depth,
        .fp_offset = (s16)(frame_pointer_is_saved ? -depth - 8 : 0),
    };
}

struct unwind_rule go_switched_rule(s32 depth)
{
    struct unwind_rule rule = go_frame_rule(depth, true);
    if (depth <= 0 || rule.kind == RULE_NONE)
        return (struct unwind_rule){ .kind = RULE_NONE };
    rule.cfa_register = REGISTER_FP;
    rule.cfa_offset += 8;
    rule.flags |= RULE_OTHER_STACK | RULE_BASE_LOST;
    return rule;
}

bool go_switches_stack(const struct instruction *instruction)
{
    return instruction->overwritten >> REGISTER_SP & 1 &&
           !(instruction->effect == EFFECT_COPY && instruction->base == REGISTER_SP);
}

bool go_restores_frame_pointer(const struct instruction *instruction)
{
    return instruction->effect == EFFECT_LOAD && instruction->operand == REGISTER_FP &&
           instruction->base == REGISTER_SP;
}

bool go_drops_frame_pointer(const struct instruction *instruction)
{
    return instruction->overwritten >> REGISTER_FP & 1;
}

#include "arch/go_frames.h"

#include "arch/step.h"

enum { PUSH_FP = 0x55 };

// Go 1.21 and later push fp first. Earlier ones make the whole frame, then store fp at its top.
u64 go_frame_pointer_saved(const struct code_segment *code, u64 elf_addr, s32 depth)
{
    struct bytes before = code_bytes_at(code, elf_addr - 1);
    if (depth == 8 && before.size && before.data[0] == PUSH_FP)
        return elf_addr;
    struct instruction next = code_instruction_at(code, elf_addr);
    bool stores = next.effect == EFFECT_STORE && next.operand == REGISTER_FP &&
                  next.base == REGISTER_SP && next.offset == depth - 8;
    return stores ? elf_addr + next.size : UINT64_MAX;
}

struct unwind_rule go_frame_rule(s32 depth, bool frame_pointer_is_saved)
{
    if (depth > INT32_MAX - CALL_PUSH_SIZE)
        return (struct unwind_rule){ .kind = RULE_NONE };
    struct unwind_rule rule = rule_at_offset(REGISTER_SP, depth + CALL_PUSH_SIZE);
    if (frame_pointer_is_saved) {
        rule.flags = RULE_FP_SAVED;
        rule.fp_offset = -16;
    }
    return rule;
}

struct unwind_rule go_switched_rule(s32 depth)
{
    return (struct unwind_rule){ .kind = RULE_FRAME_POINTER, .flags = RULE_OTHER_STACK };
}

bool go_drops_frame_pointer(const struct instruction *instruction)
{
    return false;
}

bool go_switches_stack(const struct instruction *instruction)
{
    bool counted = instruction->effect == EFFECT_PUSH || instruction->effect == EFFECT_POP ||
                   (instruction->effect == EFFECT_COPY && instruction->base == REGISTER_SP);
    return instruction->overwritten >> REGISTER_SP & 1 && !counted;
}

bool go_restores_frame_pointer(const struct instruction *instruction)
{
    return instruction->effect == EFFECT_LOAD && instruction->operand == REGISTER_FP &&
           instruction->base == REGISTER_SP;
}

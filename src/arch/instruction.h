// An instruction, reduced to where it goes and what it does to the general registers.
// Registers are numbered as in DWARF.
#pragma once

#include "arch/abi.h"
#include "arch/registers.h"

enum instruction_flow {
    FLOW_NEXT,
    FLOW_BRANCH, // To `target`, or on.
    FLOW_CALL,   // `target` is 0 if the call is indirect.
    // The rest never go on to the next instruction.
    FLOW_JUMP,
    FLOW_COMPUTED_JUMP, // A switch, or a tail call through a pointer, which may be in `base`.
    FLOW_RETURN,        // Also a tail call through the GOT, which leaves the same way.
    FLOW_TRAP,          // Also bytes that are no instruction.
};

enum instruction_effect {
    EFFECT_OTHER, // See `overwritten`.
    EFFECT_PADDING,
    EFFECT_PUSH,  // Of `operand`.
    EFFECT_POP,   // Into `operand`.
    EFFECT_COPY,  // operand = base + offset. So is a load or store that moves its base
    EFFECT_STORE, // *(base + offset) = operand
    EFFECT_LOAD,  // operand = *(base + offset)
    EFFECT_LEAVE,
    EFFECT_CONSTANT, // operand = target
    EFFECT_SYSCALL,
    EFFECT_ALIGN,        // Rounds `operand` down to a multiple of `offset`, which is 8 or more.
    EFFECT_COMPARE,      // Of `operand` with `base`.
    EFFECT_UNLESS_EQUAL, // A branch that is taken unless the last comparison found them equal.
};

enum { NO_REGISTER = REGISTER_COUNT };

// No index in a list of instructions.
#define NO_LINE UINT32_MAX

struct instruction {
    u64 elf_addr;
    u64 target; // Of a branch, or the address that it takes relative to itself.
    s32 offset;
    u32 overwritten; // One bit for each register that changes.
    u8 size;
    u8 flow;   // enum instruction_flow
    u8 effect; // enum instruction_effect
    u8 operand;
    u8 base;
    bool is_vector; // It works on the registers for SIMD and floating point.
};

// Decodes the instruction that starts `code`. Its size is at least 1, even if `code` is empty.
struct instruction instruction_decode(struct bytes code, u64 elf_addr);

// Whether the bytes are only what toolchains put between functions.
bool instruction_only_padding(struct bytes code);

static inline bool instruction_goes_on(const struct instruction *instruction)
{
    return instruction->flow < FLOW_JUMP;
}

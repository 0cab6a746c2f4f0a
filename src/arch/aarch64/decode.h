// What an instruction does to memory, which struct instruction cannot say of a pair of registers.
#pragma once

#include "arch/code.h"

// A load or store at a register plus a constant.
struct transfer {
    u8 registers[2]; // At that address, and 8 above. NO_REGISTER for all but whole general ones.
    u8 base;
    bool is_load;
    s32 offset;
    s32 advance; // What is added to the base afterwards.
};

// False for any other instruction.
bool transfer_decode(u32 word, struct transfer *out);

struct instruction word_decode(u32 word, u64 elf_addr);

// 0, which is no instruction, if the code is too short.
static inline u32 word_at(struct bytes code, u64 offset)
{
    struct cursor in = cursor_at(code, offset);
    return cursor_u32(&in);
}

static inline u32 code_word_at(const struct code_segment *code, u64 elf_addr)
{
    return word_at(code->bytes, elf_addr - code->elf_addr);
}

// An address takes two instructions to build, which need not be neighbours. This follows them
// through straight code, and starts as all zeros.
struct address_tracker {
    u64 values[REGISTER_COUNT]; // 0 for what is no known address.
};

// Returns the address that the instruction completes, loads from or stores to, or 0.
u64 address_tracker_step(struct address_tracker *tracker, u32 word, u64 elf_addr);

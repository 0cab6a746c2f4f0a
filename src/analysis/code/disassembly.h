// A function's machine code as a list of instructions, with lanes in which to draw its jumps.
#pragma once

#include "recording/machine_code.h"

enum { JUMP_LANES = 10 };

struct disassembled {
    u32 offset;
    u32 site;   // Of the code, or 0.
    u32 callee; // A text of the code, or 0.
    u32 target; // 1 more than the index of the instruction that it may jump to; 0 for none here.
    // A bit for each lane, with 0 next to the text: those that come down to this instruction, those
    // that go on below it, and those that it jumps into or is reached by.
    u16 above, below, joined;
    bool is_target;
};

struct disassembly {
    const struct machine_code *code;
    vector(struct disassembled) rows; // Empty for the code of an unknown processor.
};

// The code must outlive the result. Jumps that find no free lane are not drawn.
void disassembly_make(struct disassembly *out, const struct machine_code *code);
void disassembly_free(struct disassembly *disassembly);

// The index of the instruction that holds an address of the code.
size_t disassembly_find(const struct disassembly *disassembly, u64 elf_addr);

// Appends like "call 0x1040 <malloc@plt>".
void disassembly_spell(const struct disassembly *disassembly, size_t index, struct buffer *out);

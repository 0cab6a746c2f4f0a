// How far above the stack pointer a function keeps the register that its unwind rules count from,
// usually the frame pointer. Of a blocked thread the kernel tells the stack pointer but not that
// register.
//
// Every path from the function's start is followed, through its split-off parts too, and a height
// is given only where all of them agree. Code that no branch leads to, such as the cases of a
// switch and exception handlers, has one only in a function whose frame never changes size.
#pragma once

#include "arch/instruction.h"
#include "base/map.h"
#include "base/vector.h"

// The two differ where the function has realigned the stack.
struct frame_height {
    s32 least, most;
    bool is_known;
};

struct function_line {
    struct instruction instruction;
    bool is_in_frame; // Its unwind rule counts from the register that was asked about.
    bool is_jumped_to;
};

// The instructions of one function, with those of the parts that its compiler moved away (.cold).
struct function_code {
    vector(struct function_line) lines;
    struct map indexes; // elf_addr -> u32
};

// The index of the line that starts at `elf_addr`, or NO_LINE.
static inline u32 function_code_find(const struct function_code *code, u64 elf_addr)
{
    const u32 *index = map_find(&code->indexes, &elf_addr);
    return index && code->lines.count ? *index : NO_LINE;
}

// The height before the line with that index. `base` is a register's number.
struct frame_height frame_height_at(const struct function_code *code, u32 index, u8 base);

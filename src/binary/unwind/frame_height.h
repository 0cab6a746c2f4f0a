// How far above the stack pointer a function keeps the register that its unwind rules count from,
// usually rbp. Of a blocked thread the kernel tells the stack pointer but not that register.
//
// Every path from the function's start is followed, through its split-off parts too, and a height
// is given only where all of them agree. Code that no branch leads to, such as the cases of a
// switch and exception handlers, has one only in a function whose frame never changes size.
#pragma once

#include "binary/unwind/unwind.h"

// The two differ where the function has realigned the stack.
struct frame_height {
    s32 least, most;
    bool is_known;
};

// `base` is a register's number. The work is linear in the size of the function.
struct frame_height frame_height_find(struct elf_file *file, struct unwind_table *table,
                                      u64 elf_addr, u8 base);

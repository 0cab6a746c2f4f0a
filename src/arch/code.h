// Machine code, as this folder is given it: it knows nothing of the files that code comes from.
#pragma once

#include "arch/instruction.h"
#include "base/cursor.h"

struct code_range {
    u64 start;
    u64 end;
};

// All of one loadable segment of a file.
struct code_segment {
    u64 elf_addr;
    struct bytes bytes;
};

// From `elf_addr` to the segment's end; empty if it is not in the segment.
static inline struct bytes code_bytes_at(const struct code_segment *code, u64 elf_addr)
{
    struct cursor in = cursor_at(code->bytes, elf_addr - code->elf_addr);
    return cursor_bytes(&in, cursor_left(&in));
}

static inline struct instruction code_instruction_at(const struct code_segment *code, u64 elf_addr)
{
    return instruction_decode(code_bytes_at(code, elf_addr), elf_addr);
}

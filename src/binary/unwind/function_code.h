// The instructions of one function, with those of the parts that its compiler moved away (.cold).
#pragma once

#include "base/map.h"
#include "binary/unwind/infer_listing.h"
#include "binary/unwind/unwind.h"

struct function_line {
    struct instruction instruction;
    bool is_in_frame; // Its unwind rule counts from the register that was asked about.
    bool is_jumped_to;
};

struct function_code {
    vector(struct function_line) lines;
    struct map indexes; // elf_addr -> u32
};

// That of the function that holds `elf_addr`. It has no lines if its bounds are unknown, or if it
// is too large.
struct function_code function_code_read(struct elf_file *file, struct unwind_table *table,
                                        u64 elf_addr, u8 base);
void function_code_free(struct function_code *code);

// The index of the line that starts at `elf_addr`, or NO_LINE.
u32 function_code_find(const struct function_code *code, u64 elf_addr);

// A stretch of machine code decoded from end to end, with the function starts that it shows.
#pragma once

#include "arch/instruction.h"
#include "base/vector.h"

struct code_line {
    struct instruction instruction;
    bool starts_function;
    bool is_label;      // Some instruction takes its address.
    bool is_pointed_to; // By another function, so it is no label of a computed goto.
    bool never_returns; // A call to a function that is known not to.
};

struct code_listing {
    u64 elf_addr;
    struct bytes code;
    vector(struct code_line) lines;
    u32 *line_at; // For each byte, 1 + the index of the line that starts there, or 0.
};

// `symbols` are addresses of functions, in any order and also outside the code.
struct code_listing code_listing_new(struct bytes code, u64 elf_addr, const u64_vector *symbols);
void code_listing_free(struct code_listing *listing);

// The index of the line that starts at `elf_addr`, or NO_LINE.
u32 code_listing_find(const struct code_listing *listing, u64 elf_addr);

// The first line from `index` on that is not padding, or NO_LINE.
u32 code_listing_skip_padding(const struct code_listing *listing, u32 index);

// Whether nothing but the return from a call could run into this line from the one before.
bool code_listing_may_start(const struct code_listing *listing, u32 index);

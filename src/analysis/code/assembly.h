// A function's instructions, with the weight of each beside it.
#pragma once

#include "analysis/code/address_weights.h"
#include "analysis/code/disassembly.h"
#include "analysis/code/kept_code.h"

struct assembly_row {
    u64 elf_addr;
    u64 samples, weight;
    u32 index; // In the disassembly, if there is one.
};

// One stretch of code that has samples of the function. A compiler may split off the part that it
// takes for cold, and inline the function into many others.
struct assembly_part {
    module_id module;
    struct disassembly disassembly; // Without rows where the code is not to be had.
    // Then these are the sampled addresses. In another function, they are only its own
    // instructions.
    vector(struct assembly_row) rows;
    bool is_inlined;
};

// In order of address. The samples without one are a part of their own, the first.
typedef vector(struct assembly_part) assembly_parts;

// `name` is the function's, as it was recorded. `kept` must outlive the result, unchanged.
void assembly_make(assembly_parts *out, const struct kept_code *kept, const char *name,
                   const address_weights *weights);
void assembly_free(assembly_parts *parts);

// The machine code that a recording has kept, by module and address.
#pragma once

#include "recording/machine_code.h"
#include "recording/recording.h"

struct kept_function {
    module_id module;
    struct machine_code code;
};

// All zeros is an empty one.
struct kept_code {
    vector(struct kept_function) functions; // By module, then by address.
};

// Leaves out what is damaged, and code that may be another build's than the samples are.
void kept_code_read(struct kept_code *kept, const struct recording *recording);
void kept_code_free(struct kept_code *kept);

// Takes the code. Pointers that kept_code_find gave are no longer valid.
void kept_code_add(struct kept_code *kept, module_id module, struct machine_code *code);

// NULL if it has none there.
const struct kept_function *kept_code_find(const struct kept_code *kept, module_id module,
                                           u64 elf_addr);

// The module that a sample's address is in. `recorded` is its stack before any selection.
static inline module_id sample_module(const struct tables *tables, stack_id recorded)
{
    return tables_frame_function(tables, tables->stacks.items[recorded].frame).module;
}

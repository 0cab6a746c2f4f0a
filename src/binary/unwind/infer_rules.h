// Unwind rules for code that no table describes, from the machine code itself.
#pragma once

#include "arch/unwind_rows.h"
#include "binary/elf/elf_code.h"

// How far to either side of the wanted code inference looks, which bounds its work.
enum { CODE_CONTEXT_SIZE = 24 << 10 };

// Set `file`, and leave the rest zero.
struct code_rules {
    struct elf_file *file;
    bool sections_read;
    vector(struct code_section) sections;
    bool symbols_read;
    u64_vector functions;
    bool has_v8;
};

void code_rules_free(struct code_rules *rules);

// Appends the rows for `wanted`, which is a part of `context`.
void code_rules_rows(struct code_rules *rules, struct code_range context, struct code_range wanted,
                     unwind_rows *out);

// The names of the builtins in a file that has been stripped of their symbols.
#pragma once

#include "binary/elf/elf_file.h"

struct builtin_name {
    u32 offset, size;
    char *symbol;
};

// Starts as all zeros.
struct builtin_names {
    bool were_sought;
    vector(struct builtin_name) items; // By offset.
};

// What the symbol at that offset among `code_size` bytes of builtins was, or NULL. It lasts as long
// as `names`.
const char *builtin_names_find(struct builtin_names *names, struct elf_file *elf, u64 code_size,
                               u64 offset);
void builtin_names_free(struct builtin_names *names);

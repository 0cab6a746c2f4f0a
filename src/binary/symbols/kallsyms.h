// Names the code of the running kernel, its modules and its BPF programs.
#pragma once

#include "base/types.h"

struct kallsyms;

// Both texts live as long as the table.
struct kernel_symbol {
    const char *name;
    const char *module; // "" for the kernel itself.
};

// Cheap: `path`, which is /proc/kallsyms but in tests, is not read before the first look-up.
struct kallsyms *kallsyms_new(const char *path);
void kallsyms_free(struct kallsyms *kallsyms);

bool kallsyms_lookup(struct kallsyms *kallsyms, u64 address, struct kernel_symbol *out);

// Why there are no names at all, with the remedy, or NULL.
const char *kallsyms_problem(const struct kallsyms *kallsyms);

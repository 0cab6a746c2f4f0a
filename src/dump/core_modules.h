// Finds the files whose code a core's process ran. A core has only their paths and first pages, and
// a file is used only if it is shown to be the same: another version would give wrong names.
#pragma once

#include "dump/dumper.h"

struct core_module {
    struct elf_file *elf;
    u64 bias;
    const char *path; // As the core has it, or "" for a member of an archive.
};

struct core_modules {
    struct dumper *dumper;
    struct core_file *core;
    struct process *process;
    vector(struct core_module) files; // They supply memory to the core.
    vector(struct buffer) pe_code;    // Likewise.
    u64 pe_bytes;
};

// Maps all code into the process, which has its root already.
void core_modules_map(struct core_modules *code);
void core_modules_free(struct core_modules *code);

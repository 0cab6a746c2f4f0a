// What the files of this folder share.
#pragma once

#include "binary/go/go_table.h"
#include "runtime/api/tasks.h"
#include "runtime/go/walk/types.h"

enum { GO_NEWEST_MINOR = 26 };

struct go_file {
    struct runtime_file common;
    struct go_config config; // With the file's own address. All zeros if it has no labels.
    struct elf_file *elf;
    u32 minor; // Of its version; 0 if unknown.

    // For goroutines, from the first look at them.
    struct go_table *table;
    u64 list_addr;     // Of runtime.allgs.
    struct map places; // An address in its code -> struct code_place.
};

struct go {
    struct runtime common;
    struct go_file *file;
    u64 bias;
    struct map trusted;
};

// All of a function, as far as the file has it.
struct bytes go_code_of(const struct elf_file *elf, const struct go_function *function);

// goroutines.c
extern const struct task_ops goroutine_tasks;

// Finds the runtimes of the registry in files, and attaches them to processes.
#pragma once

#include "runtime/api/runtime.h"
#include "runtime/registry.h"

// The first of those that the file holds, or NULL. Both arguments must outlive the result.
struct runtime_file *runtime_files_probe(struct elf_file *elf, struct unwind_table *unwind);
void runtime_files_free(struct runtime_file *first);

// `symbol` is NULL for a function that has no name.
bool runtime_files_are_plumbing(const struct runtime_file *first, const char *symbol);

// For code that has no symbol. NULL if none of them knows it.
const char *runtime_files_name(struct runtime_file *first, struct elf_file *elf, u64 elf_addr);

// `elf` is the file's. The result is for its own `detach`.
struct runtime *runtime_attach(struct runtime_file *file, const struct elf_file *elf, u64 bias,
                               const struct root *root);

// A guess from a program's name, or from the #! line of a script: a bit for each runtime's id.
u32 runtimes_likely(const char *program, struct bytes first_line);

// The same for those in a file that have only labels. A sample does not show that it lacks them, so
// their walkers should be there from the start.
u32 runtimes_with_only_labels(struct elf_file *elf);

static inline bool runtime_file_is_walked(const struct runtime_file *file)
{
    return !file->problem && !file->needs_no_walk;
}

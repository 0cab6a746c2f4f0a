// To get huge pages, a program may put a copy of its text, or of a library's, in place of the
// mapped file. The kernel then shows anonymous memory, or some nameless file, where the code is
// still the module's.
#pragma once

#include "collect/process/process.h"

enum text_match { TEXT_UNKNOWN, TEXT_SAME, TEXT_DIFFERENT };

// Narrows [*start, *end) to the pages of the file's first executable segment that it overlaps, if
// that is loaded with `bias`. False if there is none.
bool text_copy_narrow(const struct elf_file *elf, u64 bias, u64 *start, u64 *end);

// Compares some of that range with the file. A few patched bytes make no difference. Zeros tell
// nothing, since the copy may be under way.
enum text_match text_copy_compare(const struct elf_file *elf, u64 bias, u64 start, u64 end,
                                  struct memory *memory);

// As process_map(), but a copy of a module's text is mapped as that module.
bool text_copy_map(struct modules *modules, struct process *process,
                   const struct mapping_event *event, struct module *module);

// A runtime that is not walked, and whose generated code is followed by its frame pointers and
// named from a perf map.
#pragma once

#include "binary/elf/elf_file.h"
#include "target/memory/memory.h"

struct jit_compiler {
    bool (*is_library)(const char *path);
    // If it does not, a walk skips its frames unnoticed. `library` and `memory` may be NULL.
    bool (*keeps_frame_pointers)(struct elf_file *library, u64 bias, struct memory *memory,
                                 const char *command);
    const char *frame_pointer_advice, *perf_map_advice;
};

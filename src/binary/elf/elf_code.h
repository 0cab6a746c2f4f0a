// A file's code in the form that arch/ reads.
#pragma once

#include "arch/code.h"
#include "binary/elf/elf_file.h"

// The segment that holds `elf_addr`; empty if none does.
static inline struct code_segment elf_code_segment(const struct elf_file *file, u64 elf_addr)
{
    for (size_t i = 0; i < file->segments.count; i++) {
        const struct elf_segment *segment = &file->segments.items[i];
        if (segment->type == PT_LOAD && elf_addr - segment->elf_addr < segment->file_size)
            return (struct code_segment){ segment->elf_addr,
                                          elf_file_bytes_at(file, segment->elf_addr) };
    }
    return (struct code_segment){ 0 };
}

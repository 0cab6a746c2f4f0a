// What the files of this folder share.
#pragma once

#include "base/buffer.h"
#include "runtime/api/code_cache.h"
#include "runtime/api/text_range.h"
#include "runtime/perl/offsets.h"
#include "runtime/perl/perl.h"

// Its addresses are the file's own.
struct perl_file {
    struct runtime_file base;
    struct perl_config config;
    u32 version; // 36 for 5.36.
    struct elf_file *elf;
    struct unwind_table *unwind;
    text_ranges loops;     // The run loop, and its twin for debugging.
    text_ranges entrances; // The functions of the API that catch errors and enter it.
    u64 set_jump_slot;
    struct map roles; // elf_addr -> enum native_role
};

struct perl {
    struct runtime base;
    struct perl_file *file;
    u64 bias;
    const struct root *root;
    struct code_cache codes;
    struct map revisions;
};

static inline struct perl *perl_of(struct runtime *runtime)
{
    return (struct perl *)runtime;
}

// These are members of struct runtime_ops, which has their contracts.
struct runtime_file *perl_probe(struct elf_file *elf, struct unwind_table *unwind);
enum native_role perl_classify(struct runtime *runtime, u64 address);
bool perl_symbolize(struct runtime *runtime, struct memory *memory,
                    const struct managed_frame *frame, struct managed_symbol *out);

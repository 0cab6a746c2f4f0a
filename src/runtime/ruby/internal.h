// What the files of this folder share.
#pragma once

#include "base/buffer.h"
#include "runtime/api/code_cache.h"
#include "runtime/ruby/offsets.h"
#include "runtime/ruby/ruby.h"

// Its addresses are the file's own.
struct ruby_file {
    struct runtime_file base;
    const struct ruby_row *row;
    const struct elf_file *elf;
    u64 vm_pointer_addr;
    u64 exec_addr, exec_size; // Of rb_vm_exec().
};

struct ruby {
    struct runtime base;
    struct ruby_config config;
    const struct elf_file *elf;
    u64 bias;
    u64 exec_start, exec_end;
    const struct root *root;
    struct code_cache codes;
    struct map revisions;
    struct buffer thread_name;
};

static inline struct ruby *ruby_of(struct runtime *runtime)
{
    return (struct ruby *)runtime;
}

// These are members of struct runtime_ops, which has their contracts.
struct runtime_file *ruby_probe(struct elf_file *elf, struct unwind_table *unwind);
bool ruby_is_plumbing(const struct runtime_file *file, const char *symbol);
bool ruby_symbolize(struct runtime *runtime, struct memory *memory,
                    const struct managed_frame *frame, struct managed_symbol *out);
void ruby_list_threads(struct memory *memory, const void *own, struct map *out);
const char *ruby_thread_name(struct runtime *runtime, struct memory *memory, u64 thread_pointer);

// Replaces the contents of `out` with a string's bytes, or with the start of a long one's.
bool ruby_read_text(struct memory *memory, struct code_span text, struct buffer *out);

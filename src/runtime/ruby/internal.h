// What the files of this folder share.
#pragma once

#include "arch/code.h"
#include "base/buffer.h"
#include "runtime/api/code_cache.h"
#include "runtime/api/text_range.h"
#include "runtime/ruby/offsets.h"
#include "runtime/ruby/ruby.h"

// Its addresses are the file's own.
struct ruby_file {
    struct runtime_file base;
    struct ruby_config config;
    struct elf_file *elf;
    text_ranges exec;      // The parts of rb_vm_exec().
    text_ranges collector; // Its functions, where they have symbols.
    struct map pushing;    // The instructions before which the innermost frame may be a leftover.
};

struct ruby {
    struct runtime base;
    struct ruby_config config;
    const struct ruby_file *file;
    u64 bias;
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

// The symbols that say where the VM is. Each is zeros if the file lacks it.
struct ruby_symbols {
    struct elf_symbol version, platform, init;
    struct elf_symbol vm_pointer, global_symbols, exec;
    struct elf_symbol during_gc, gc_count, id_to_string, eval, eval_main;
    text_ranges collector;
};

// Completes a file whose layout is set. False if something that the walk needs is not found.
bool ruby_find_landmarks(struct ruby_file *file, struct unwind_table *unwind,
                         const struct ruby_symbols *symbols);

// The set of addresses for a file's `pushing`.
struct map ruby_find_pushes(const struct code_segment *code, const struct ruby_layout *layout);

// Replaces the contents of `out` with a string's bytes, or with the start of a long one's.
bool ruby_read_text(struct memory *memory, struct code_span text, struct buffer *out);

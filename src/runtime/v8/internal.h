// What the files of this folder share.
#pragma once

#include "runtime/v8/builtin_names.h"
#include "runtime/v8/memo.h"
#include "runtime/v8/translations.h"
#include "runtime/v8/v8.h"
#include "runtime/v8/walk/types.h"

// What only the symbolizer needs to know of a version.
struct v8_name_layout {
    u16 type_scope_info, type_bytes, type_trusted_bytes;
    u16 first_nonstring_type;
    bool scope_starts_with_positions;
    bool has_breakable_positions;
};

enum { V8_OPERAND_SCALES = 3 };

struct v8_file {
    struct runtime_file base;
    struct v8_config config; // With `builtins` as in the file.
    struct v8_name_layout names;
    struct translation_opcodes translation_opcodes;
    struct builtin_names builtin_names;
    // The size of each bytecode, for each scale of its operands. The count is 0 if they are
    // missing.
    u32 bytecode_count;
    u8 bytecode_sizes[V8_OPERAND_SCALES][256];
};

struct v8 {
    struct runtime base;
    const struct v8_file *file;
    const struct root *root;
    struct memo scripts, functions, codes;
    size_t memo_bytes;     // Roughly.
    struct interner texts; // What they point to.
    struct map revisions;
    vector(struct managed_symbol) symbols;
};

static inline struct v8 *v8_of(struct runtime *runtime)
{
    return (struct v8 *)runtime;
}

// detect.c
struct runtime_file *v8_probe(struct elf_file *elf, struct unwind_table *unwind);
bool v8_is_plumbing(const struct runtime_file *file, const char *symbol);

// layout.c. The caller frees the result, which says why the layout is not known, or is NULL.
struct v8_metadata;
char *v8_describe(struct v8_file *file, const struct v8_metadata *metadata);

// symbolize.c
bool v8_symbolize(struct runtime *runtime, struct memory *memory, const struct managed_frame *frame,
                  struct managed_symbol *out);
void v8_forget_unused_code(struct runtime *runtime);
void v8_forget_all_code(struct v8 *v8);

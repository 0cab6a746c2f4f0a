// What the files of this folder share.
#pragma once

#include "runtime/api/code_cache.h"
#include "runtime/api/text_range.h"
#include "runtime/php/offsets.h"
#include "runtime/php/php.h"

enum php_export {
    PHP_EXECUTE_EX,
    PHP_GLOBALS,
    PHP_GLOBALS_OFFSET,
    PHP_REQUEST_GLOBALS,
    PHP_REQUEST_GLOBALS_OFFSET,
    PHP_EXECUTE,
    PHP_CALL_FUNCTION,
    PHP_RESUME_GENERATOR,
    PHP_SWITCH_FIBER,
    PHP_COLLECT_CYCLES,
    PHP_EXPORT_COUNT,
};

// Its addresses are the file's own.
struct php_file {
    struct runtime_file base;
    struct php_config config;
    struct elf_symbol exports[PHP_EXPORT_COUNT];
    text_ranges eval; // The parts of execute_ex().
    u64 eval_body;
    text_ranges unlinked; // Where a generator may lack its caller.
};

struct php {
    struct runtime base;
    const struct php_file *file;
    u64 bias;
    const struct root *root;
    struct code_cache codes;
    struct map revisions;
};

static inline struct php *php_of(struct runtime *runtime)
{
    return (struct php *)runtime;
}

void php_find_unlinked(struct php_file *file, struct elf_file *elf);

// These are members of struct runtime_ops, which has their contracts.
struct runtime_file *php_probe(struct elf_file *elf, struct unwind_table *unwind);
bool php_symbolize(struct runtime *runtime, struct memory *memory,
                   const struct managed_frame *frame, struct managed_symbol *out);

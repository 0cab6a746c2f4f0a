// The unwind rules of one ELF file, made on demand: only code that runs is ever looked at, so even
// the largest library costs next to nothing to open. The sources, best first, are .eh_frame,
// Go's .gopclntab, .debug_frame, and what the machine code itself shows.
#pragma once

#include "arch/step.h"
#include "arch/unwind_rows.h"
#include "binary/elf/elf_file.h"

struct unwind_table;

// The register that the rule counts from.
static inline u8 unwind_rule_base(const struct unwind_rule *rule)
{
    if (rule->kind == RULE_OFFSET || rule->kind == RULE_DEREF || rule->kind == RULE_INDEXED)
        return rule->cfa_register % REGISTER_COUNT;
    return rule->kind == RULE_FRAME_POINTER ? REGISTER_FP : REGISTER_SP;
}

// Whether the chain of frame pointers leads from this frame to its caller, as far as is known.
static inline bool unwind_rule_links_to_caller(const struct unwind_rule *rule)
{
    if (rule->kind != RULE_OFFSET)
        return rule->kind != RULE_PLT && rule->kind != RULE_SIGNAL;
    // Go counts from the stack pointer, but always links a frame that saves the frame pointer.
    bool is_go_frame = rule->flags & RULE_BASE_LOST && rule->flags & RULE_FP_SAVED;
    // So does gcc on arm64, if it saves the two as one record.
    bool has_record = HAS_LINK_REGISTER && rule->flags & RULE_FP_SAVED &&
                      rule->return_offset == rule->fp_offset + 8;
    return rule->cfa_register == REGISTER_FP || is_go_frame || has_record;
}

// Never fails: what cannot be read has RULE_NONE. The file must outlive the table.
struct unwind_table *unwind_table_new(struct elf_file *file);
void unwind_table_free(struct unwind_table *table);

// Says that [start, end) holds a JIT's builtins: see arch/builtin_rules.h. It must come before any
// rows are asked for.
void unwind_table_set_builtins(struct unwind_table *table, u64 start, u64 end);

// Gives RULE_JIT_FRAME to the function at [start, end), in a file without builtins. Likewise.
void unwind_table_set_jit_caller(struct unwind_table *table, u64 start, u64 end);

// Replaces the contents of `out` with the rows for [start, end). The first is at `start`, and no
// two neighbours have the same rule.
void unwind_table_rows(struct unwind_table *table, u64 start, u64 end, unwind_rows *out);

// The bounds of the function, or of the split-off part of one, that holds `elf_addr`, where the
// unwind data records them.
bool unwind_table_function(struct unwind_table *table, u64 elf_addr, u64 *start, u64 *end);

// Where the first function starts that overlaps [start, end) and has an entry in .eh_frame.
bool unwind_table_next_function(struct unwind_table *table, u64 start, u64 end, u64 *out);

// The name of the Go function that holds `elf_addr`, or "".
const char *unwind_table_go_name(struct unwind_table *table, u64 elf_addr);

// What was found corrupt so far, like "its .eh_frame is corrupt", or NULL.
const char *unwind_table_problem(const struct unwind_table *table);

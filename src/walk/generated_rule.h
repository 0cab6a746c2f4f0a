// A rule for generated code, with what proves that the code is still the one that it was made for.
// Code is dealt with in aligned lines, which never cross a page. Shared with the kernel.
#pragma once

#include "walk/managed.h"
#include "walk/native_frame.h"

enum {
    CODE_LINE_BYTES = 64,
    CODE_WITNESS_LIMIT = 5,
    GENERATED_BUCKETS = 1 << 12,
    GENERATED_WAYS = 4,
};

struct code_line {
    u64 words[CODE_LINE_BYTES / sizeof(u64)];
};

enum generated_flag {
    GENERATED_AFTER_CALL = 1, // It holds only if the return address follows a call.
    GENERATED_MOVES_SP = 2,   // The caller's stack pointer may be above the CFA.
};

// The seal is the hash of the line, then of each witness, and last of the fields here. So it also
// shows an entry that was read while it was being written, and any process may use the entry.
struct generated_rule {
    u64 line;
    u64 offsets; // A bit for each pc in the line that has this rule.
    u64 seal;
    struct unwind_rule rule;
    s32 witnesses[CODE_WITNESS_LIMIT]; // Further lines, counted from `line`, up to the first 0.
    u32 flags;                         // enum generated_flag
};
_Static_assert(sizeof(struct generated_rule) == 64, "shared with the kernel");

walk_inline u64 code_line_of(u64 address)
{
    return address & ~(u64)(CODE_LINE_BYTES - 1);
}

walk_inline u64 code_line_at(u64 line, s32 distance)
{
    return line + (u64)(s64)distance * CODE_LINE_BYTES;
}

walk_inline u64 code_line_hash(u64 hash, const struct code_line *line)
{
    for (u32 i = 0; i < CODE_LINE_BYTES / sizeof(u64); i++)
        hash = hash_word(hash + 1, line->words[i]);
    return hash;
}

walk_inline u64 generated_rule_seal(const struct generated_rule *entry, u64 code_hash)
{
    u64 rule[2];
    __builtin_memcpy(rule, __builtin_assume_aligned(&entry->rule, sizeof(u64)), sizeof(rule));
    u64 hash = hash_word(hash_word(code_hash, entry->line | entry->flags), entry->offsets);
    return hash_word(hash_word(hash, rule[0]), rule[1]);
}

// Whether a rule holds even if the frame's callee has moved the stack pointer. One that counts from
// it does where the frame pointer points at the very slot in which the rule has the caller's.
walk_inline bool rule_survives_moved_sp(const struct unwind_rule *rule,
                                        const struct native_walk *walk)
{
    const u64 *general = walk->registers.general;
    u64 slot = general[REGISTER_SP] + (u64)(s64)rule->cfa_offset + (u64)(s64)rule->fp_offset;
    return rule->cfa_register != REGISTER_SP ||
           (rule->flags & RULE_FP_SAVED && general[REGISTER_FP] == slot);
}

// The index of the first of the GENERATED_WAYS entries that a line may have in a table.
walk_inline u32 generated_bucket(u64 line)
{
    return (u32)(hash_word(0, line / CODE_LINE_BYTES) >> 40) % GENERATED_BUCKETS * GENERATED_WAYS;
}

// What the sources of unwind rules share: appending rows, and the two commonest rules.
#pragma once

#include <string.h>

#include "binary/unwind/unwind.h"

static inline bool unwind_rule_equal(const struct unwind_rule *a, const struct unwind_rule *b)
{
    return memcmp(a, b, sizeof(*a)) == 0;
}

// The rule holds from `elf_addr` on. It replaces any rows there or beyond.
static inline void unwind_rows_add(unwind_rows *rows, u64 elf_addr, struct unwind_rule rule)
{
    while (rows->count && vector_last(rows).elf_addr >= elf_addr)
        rows->count--;
    if (!rows->count || !unwind_rule_equal(&vector_last(rows).rule, &rule))
        vector_push(rows, (struct unwind_row){ elf_addr, rule });
}

static inline struct unwind_rule unwind_rule_of_kind(enum rule_kind kind)
{
    return (struct unwind_rule){ .kind = kind };
}

// CFA = register + offset, with the return address where a call leaves it.
static inline struct unwind_rule unwind_rule_at_offset(u8 cfa_register, s32 cfa_offset)
{
    return (struct unwind_rule){
        .kind = RULE_OFFSET,
        .cfa_register = cfa_register,
        .cfa_offset = cfa_offset,
        .return_offset = -8,
    };
}

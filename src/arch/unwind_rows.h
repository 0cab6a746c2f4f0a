// The unwind rules of a stretch of code, as all their sources append them.
#pragma once

#include <string.h>

#include "arch/rule.h"
#include "base/vector.h"

// A rule holds from its address up to the next row's.
struct unwind_row {
    u64 elf_addr;
    struct unwind_rule rule;
};

typedef vector(struct unwind_row) unwind_rows;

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

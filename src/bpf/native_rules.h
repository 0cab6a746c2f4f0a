// The look-up of unwind rules: in each CPU's cache, and behind that in the shared tables.
#pragma once

#include "bpf/generated_rules.h"
#include "bpf/plain_step.h"

// In a cached rule's `tables`, where no place in the pool has it.
#define CACHED_PLAIN (1ULL << 31)

// The halves of a binary search, without a branch for the verifier to follow.
walk_inline u32 half_if_at_most(u32 half, u64 value, u64 bound)
{
    u64 above = bound - value;
    opaque(above);
    return half & (u32) ~((s64)above >> 63);
}

// The directory word of the granule that holds `address`, a DIRECTORY_ value, or 0 if it is
// missing.
__noinline int find_granule(u32 first, u32 count, u64 address)
{
    enum { WORDS = sizeof(struct kernel_mapping) / sizeof(u32) };

    struct shared_tables *tables = shared_tables();
    if (!tables || !count)
        return 0;
    for (u32 round = 0; round < 11 && count > 1; round++) {
        u32 half = count / 2;
        const struct kernel_mapping *middle = pool_at(tables, first + half * WORDS);
        first += half_if_at_most(half, middle->start, address) * WORDS;
        count -= half;
    }
    const struct kernel_mapping *mapping = pool_at(tables, first);
    u64 granule = (address - mapping->start) >> GRANULE_BITS;
    if (granule >= mapping->granules)
        return 0;
    if (mapping->directory < POOL_FIRST_WORD)
        return (int)mapping->directory;
    return *(int *)pool_at(tables, mapping->directory + (u32)granule);
}

// Where the rule is in the pool.
__noinline int find_rule_word(u32 granule, u32 offset)
{
    struct shared_tables *tables = shared_tables();
    if (!tables)
        return 0;
    u32 count = *(u32 *)pool_at(tables, granule);
    u32 rules = *(u32 *)pool_at(tables, granule + 1);
    u32 first = granule + 2;
    for (u32 round = 0; round < GRANULE_BITS && count > 1; round++) {
        u32 half = count / 2;
        first += half_if_at_most(half, *(u32 *)pool_at(tables, first + half) >> 16, offset);
        count -= half;
    }
    u32 index = *(u32 *)pool_at(tables, first) & 0xffff;
    return (int)(rules + index * (sizeof(struct unwind_rule) / sizeof(u32)));
}

walk_inline u64 tables_identity(const struct scratch *scratch)
{
    return (u64)scratch->process.epoch << 32 | scratch->process.mappings;
}

// A rule comes into way 0, and the next one for that place moves it to way 1.
walk_inline struct cached_rule *cached_rule_for(struct scratch *scratch, u64 address, u32 way)
{
    return &scratch->rule_cache[(address ^ address >> 10 ^ way) % RULE_CACHE_SLOTS];
}

walk_inline bool take_cached_rule(struct scratch *scratch, u64 address, u32 way)
{
    const struct cached_rule *cached = cached_rule_for(scratch, address, way);
    if (cached->address != address || (cached->tables & ~CACHED_PLAIN) != tables_identity(scratch))
        return false;
    scratch->rule = cached->rule;
    return true;
}

// Ends the native walk's turn, unless the process's JITs have refused this frame.
walk_inline bool leave_to_jit(struct scratch *scratch)
{
    struct step_turns *steps = &scratch->steps;
    steps->are_due = steps->slots && steps->declined_at != scratch->sample.native_count;
    return steps->are_due;
}

// Sets scratch->rule. Returns 0 if the tables do not cover the address yet, or a JIT is to step.
__noinline int find_rule_in_tables(u32 cpu, u64 address)
{
    struct scratch *scratch = scratch_of(cpu);
    struct shared_tables *tables = shared_tables();
    if (!scratch || !tables)
        return 0;
    if (take_cached_rule(scratch, address, 1))
        return 1;

    u32 granule = find_granule(scratch->process.mappings, scratch->process.mapping_count, address);
    if (!granule)
        return 0;
    if (granule == DIRECTORY_GENERATED_CODE) {
        if (has_steppers() && leave_to_jit(scratch))
            return 0;
        return has_generated_walker() ? find_generated_rule(cpu) : 0;
    }
    // The pool starts with zeros, which are RULE_NONE.
    u32 word = granule == DIRECTORY_NO_RULES ? 0 : find_rule_word(granule, address % GRANULE_BYTES);
    scratch->rule = *(const struct unwind_rule *)pool_at(tables, word);
    u64 identity = tables_identity(scratch) | (rule_is_plain(&scratch->rule) ? CACHED_PLAIN : 0);
    *cached_rule_for(scratch, address, 1) = *cached_rule_for(scratch, address, 0);
    *cached_rule_for(scratch, address, 0) =
        (struct cached_rule){ address, identity, scratch->rule };
    return 1;
}

walk_inline bool find_rule(struct scratch *scratch, u32 cpu, u64 address)
{
    return take_cached_rule(scratch, address, 0) || find_rule_in_tables(cpu, address);
}

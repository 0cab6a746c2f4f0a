// The look-up of rules for generated code. Each use checks the code again, since JITs reuse and
// patch their memory unannounced.
#pragma once

#include "bpf/copy.h"
#include "walk/native.h"

enum { CODE_COPY_BEFORE = 512, CODE_COPY_BYTES = 4096 };

walk_inline bool has_generated_walker(void)
{
    return has_any_walker(GENERATED_WALKER);
}

// Returns 0 if the line cannot be read.
__noinline int hash_code_line(struct generated_scratch *generated, u64 address)
{
    if (!has_generated_walker() || !generated ||
        bpf_probe_read_user(&generated->line, sizeof(generated->line), (const void *)address))
        return 0;
    generated->hash = code_line_hash(generated->hash, &generated->line);
    return 1;
}

walk_inline bool is_sealed(struct generated_scratch *generated)
{
    const struct generated_rule *entry = &generated->entry;
    generated->hash = 0;
    if (!hash_code_line(generated, entry->line))
        return false;
    for (u32 i = 0; i < CODE_WITNESS_LIMIT && entry->witnesses[i]; i++)
        hash_code_line(generated, code_line_at(entry->line, entry->witnesses[i]));
    return generated_rule_seal(entry, generated->hash) == entry->seal;
}

walk_inline bool returns_after_call(struct scratch *scratch)
{
    const struct unwind_rule *rule = &scratch->generated.entry.rule;
    u64 *word = &scratch->generated.hash;
    return native_find_cfa(&scratch->native, &scratch->port, rule, word) == NATIVE_MORE &&
           port_read_word(&scratch->port, *word + (u64)(s64)rule->return_offset, word) &&
           port_read(&scratch->port,
                     return_address_of(&scratch->native.registers, *word) - sizeof(*word), word,
                     sizeof(*word)) &&
           word_ends_in_call(*word);
}

walk_inline const struct generated_rule *find_generated_entry(struct shared_tables *tables, u64 pc)
{
    enum { WORDS = sizeof(struct generated_rule) / sizeof(u32) };

    u32 table = tables->generated_rules;
    const struct generated_rule *entry =
        pool_at(tables, table + generated_bucket(code_line_of(pc)) * WORDS);
    for (u32 way = 0; table && way < GENERATED_WAYS; way++, entry++) {
        if (entry->line == code_line_of(pc) && entry->offsets >> pc % CODE_LINE_BYTES & 1)
            return entry;
    }
    return NULL;
}

// Sets scratch->rule. Returns 0 if user space has to look at the frame.
__noinline int find_generated_rule(u32 cpu)
{
    struct scratch *scratch = has_generated_walker() ? scratch_of(cpu) : NULL;
    struct shared_tables *tables = scratch ? shared_tables() : NULL;
    if (!tables)
        return 0;
    struct generated_scratch *generated = &scratch->generated;
    const struct generated_rule *entry = &generated->entry;
    u64 pc = scratch->native.registers.pc;
    const struct generated_rule *found = find_generated_entry(tables, pc);
    if (!found)
        return 0;
    generated->entry = *found;
    asm volatile("" ::: "memory"); // Only the copy stays as it is.
    if (entry->line != code_line_of(pc) || !(entry->offsets >> pc % CODE_LINE_BYTES & 1) ||
        !(scratch->native.known >> entry->rule.cfa_register % REGISTER_COUNT & 1) ||
        !is_sealed(generated))
        return 0;

    u64 next_frame = scratch->sample.header.time_ns + scratch->sample.native_count;
    if ((generated->moved_sp_frame == next_frame &&
         !rule_survives_moved_sp(&entry->rule, &scratch->native)) ||
        (entry->flags & GENERATED_AFTER_CALL && !returns_after_call(scratch)))
        return 0;
    generated->moved_sp_frame = entry->flags & GENERATED_MOVES_SP ? next_frame + 1 : 0;
    scratch->rule = entry->rule;
    return 1;
}

// The code at which the walk has stopped may have changed or gone by the time that it is looked at.
walk_inline void copy_unknown_code(struct scratch *scratch, u32 cpu)
{
    if (has_generated_walker() && ring_has_room_for_copies())
        copy_range(cpu, code_line_of(scratch->native.registers.pc) - CODE_COPY_BEFORE,
                   CODE_COPY_BYTES);
}

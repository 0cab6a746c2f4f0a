#include "capture/rules.h"

#include "bpf/shared.h"

// The code and the tables behind a block are read once, and in a large library add up to a lot.
enum { BLOCKS_PER_DROP = 32 };

static u32 rule_id(struct rules *rules, const struct unwind_rule *rule)
{
    const u32 *known = map_find(&rules->ids, rule);
    if (known)
        return *known;
    if (rules->by_id.count == RULE_LIMIT) {
        rules->overflowed = true;
        return 0;
    }
    u32 id = (u32)rules->by_id.count;
    *(u32 *)map_insert(&rules->ids, rule, NULL) = id;
    vector_push(&rules->by_id, *rule);
    return id;
}

void rules_init(struct rules *rules)
{
    *rules = (struct rules){ .ids = map_of(struct unwind_rule, u32) };
    rule_id(rules, &(struct unwind_rule){ .kind = RULE_NONE });
}

void rules_free(struct rules *rules)
{
    vector_free(&rules->by_id);
    map_free(&rules->ids);
    vector_free(&rules->scratch);
}

const u32_vector *rules_block(struct rules *rules, struct module *module, u64 elf_addr)
{
    if (!module->rule_blocks.key_size)
        module->rule_blocks = map_of(u64, u32_vector);
    u64 start = elf_addr & ~(u64)(RULE_BLOCK_BYTES - 1);
    u32_vector *block = map_insert(&module->rule_blocks, &start, NULL);
    if (block->count)
        return block;

    unwind_table_rows(module->unwind, start, start + RULE_BLOCK_BYTES, &rules->scratch);
    if (elf_file_was_rewritten(module->elf))
        rules->scratch.count = 0;
    vector_resize(block, max_u64(rules->scratch.count, 1));
    for (size_t i = 0; i < rules->scratch.count; i++) {
        const struct unwind_row *row = &rules->scratch.items[i];
        block->items[i] = (u32)(row->elf_addr - start) << 16 | rule_id(rules, &row->rule);
    }
    if (module->rule_blocks.count % BLOCKS_PER_DROP == 0)
        elf_file_drop_pages(module->elf);
    return block;
}

size_t rules_row_at(const u32_vector *block, u32 offset)
{
    size_t first = 0;
    for (size_t count = block->count; count > 1; count -= count / 2) {
        if (block->items[first + count / 2] >> 16 <= offset)
            first += count / 2;
    }
    return first;
}

struct unwind_rule rules_find(struct rules *rules, struct module *module, u64 elf_addr)
{
    const u32_vector *block = rules_block(rules, module, elf_addr);
    u32 row = block->items[rules_row_at(block, elf_addr % RULE_BLOCK_BYTES)];
    return rules->by_id.items[row & 0xffff];
}

struct unwind_rule rules_in_mapping(struct rules *rules, const struct mapping *mapping, u64 address)
{
    if (!mapping->module)
        return (struct unwind_rule){ .kind = RULE_FRAME_POINTER };
    if (!mapping->module->elf)
        return (struct unwind_rule){ .kind = RULE_NONE };
    return rules_find(rules, mapping->module, address - mapping->bias);
}

void rules_forget(struct module *module)
{
    for (struct map_entry entry = { 0 }; map_next(&module->rule_blocks, &entry);)
        vector_free((u32_vector *)entry.value);
    map_free(&module->rule_blocks);
}

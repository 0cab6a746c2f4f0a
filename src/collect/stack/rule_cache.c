#include "collect/stack/rule_cache.h"

#include "base/scope.h"
#include "binary/unwind/unwind.h"

// The code and the tables behind a block are read once, and in a large library add up to a lot.
enum { BLOCKS_PER_DROP = 32 };

void rule_cache_free(struct rule_cache *rules)
{
    vector_free(&rules->scratch);
}

// There is at most a row for each byte, so an index fits.
static void fill_block(struct rule_block *block, const unwind_rows *rows, u64 start)
{
    scoped(map_free) struct map indexes = map_of(struct unwind_rule, u32);
    vector_resize(&block->rows, rows->count);
    for (size_t i = 0; i < rows->count; i++) {
        bool added;
        u32 *index = map_insert(&indexes, &rows->items[i].rule, &added);
        if (added) {
            *index = (u32)block->rules.count;
            vector_push(&block->rules, rows->items[i].rule);
        }
        block->rows.items[i] = (u32)(rows->items[i].elf_addr - start) << 16 | *index;
    }
}

static void free_blocks(void *blocks)
{
    for (struct map_entry entry = { 0 }; map_next(blocks, &entry);) {
        struct rule_block *block = entry.value;
        vector_free(&block->rows);
        vector_free(&block->rules);
    }
    map_free(blocks);
}

// A module's blocks, by their start.
static const struct slot_type blocks_slot = { .size = sizeof(struct map), .destroy = free_blocks };

const struct rule_block *rule_cache_block(struct rule_cache *rules, struct module *module,
                                          u64 elf_addr)
{
    struct map *blocks = slots_get(&module->slots, &blocks_slot);
    if (!blocks->key_size) {
        *blocks = map_of(u64, struct rule_block);
        module->has_run = true;
    }
    u64 start = elf_addr & ~(u64)(RULE_BLOCK_BYTES - 1);
    struct rule_block *block = map_insert(blocks, &start, NULL);
    if (block->rows.count)
        return block;

    unwind_table_rows(module->unwind, start, start + RULE_BLOCK_BYTES, &rules->scratch);
    if (elf_file_was_rewritten(module->elf))
        unwind_rows_add(&rules->scratch, start, unwind_rule_of_kind(RULE_NONE));
    fill_block(block, &rules->scratch, start);
    if (blocks->count % BLOCKS_PER_DROP == 0)
        elf_file_drop_pages(module->elf);
    return block;
}

size_t rule_block_row_at(const struct rule_block *block, u32 offset)
{
    size_t first = 0;
    for (size_t count = block->rows.count; count > 1; count -= count / 2) {
        if (block->rows.items[first + count / 2] >> 16 <= offset)
            first += count / 2;
    }
    return first;
}

struct unwind_rule rule_cache_find(struct rule_cache *rules, struct module *module, u64 elf_addr)
{
    const struct rule_block *block = rule_cache_block(rules, module, elf_addr);
    u32 row = block->rows.items[rule_block_row_at(block, elf_addr % RULE_BLOCK_BYTES)];
    return block->rules.items[row & 0xffff];
}

struct unwind_rule rule_cache_find_mapped(struct rule_cache *rules, const struct mapping *mapping,
                                          u64 address)
{
    if (!mapping->module)
        return (struct unwind_rule){ .kind = RULE_FRAME_POINTER };
    if (!mapping->module->elf)
        return (struct unwind_rule){ .kind = RULE_NONE };
    return rule_cache_find(rules, mapping->module, address - mapping->bias);
}

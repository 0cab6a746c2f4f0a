// Unwind rules in the compact form that both walks use. A module's code is cut into blocks, and a
// block's rows are made when a sample first touches it. Each block has its own list of rules, so no
// code can use up what other code needs.
#pragma once

#include "collect/process/address_space.h"

enum { RULE_BLOCK_BITS = 16, RULE_BLOCK_BYTES = 1 << RULE_BLOCK_BITS };

struct rule_block {
    u32_vector rows; // (offset in block << 16 | index in `rules`). The first is at offset 0.
    vector(struct unwind_rule) rules;
};

// Working memory.
struct rule_cache {
    unwind_rows scratch;
};

void rule_cache_free(struct rule_cache *rules);

// The block that holds `elf_addr`. The module must have a file. Valid until the next call.
const struct rule_block *rule_cache_block(struct rule_cache *rules, struct module *module,
                                          u64 elf_addr);

// The index of the row that covers an offset.
size_t rule_block_row_at(const struct rule_block *block, u32 offset);

struct unwind_rule rule_cache_find(struct rule_cache *rules, struct module *module, u64 elf_addr);

// The same for an address of a process. Generated code is taken to have frame pointers.
struct unwind_rule rule_cache_find_mapped(struct rule_cache *rules, const struct mapping *mapping,
                                          u64 address);

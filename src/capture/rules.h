// Unwind rules in the compact form that both walks use. A module's code is cut into blocks, and a
// block's rows are made when a sample first touches it. A row is (offset in block << 16 | rule id).
#pragma once

#include "capture/address_space.h"

enum { RULE_BLOCK_BITS = 16, RULE_BLOCK_BYTES = 1 << RULE_BLOCK_BITS };

// The distinct rules of all modules. Id 0 is RULE_NONE, which is also what those past the limit
// get.
struct rules {
    vector(struct unwind_rule) by_id;
    struct map ids;
    unwind_rows scratch;
    bool overflowed;
    u32 generation; // Goes up when all ids, and so all blocks, are given up.
};

void rules_init(struct rules *rules);
void rules_free(struct rules *rules);

// The rows of the block that holds `elf_addr`, the first at offset 0. The module must have a file.
// Valid until the next call.
const u32_vector *rules_block(struct rules *rules, struct module *module, u64 elf_addr);

// The index of the row that covers an offset.
size_t rules_row_at(const u32_vector *block, u32 offset);

struct unwind_rule rules_find(struct rules *rules, struct module *module, u64 elf_addr);

// The same for an address of a process. Generated code is taken to have frame pointers.
struct unwind_rule rules_in_mapping(struct rules *rules, const struct mapping *mapping,
                                    u64 address);

// Frees a module's blocks.
void rules_forget(struct module *module);

// The code that a process has mapped, now and lately. Samples are handled a little after they were
// taken, so a mapping that has been replaced is kept for a while, with its times.
//
// The kernel announces no munmap. A mapping stays until another one covers it.
#pragma once

#include "collect/process/module.h"

struct mapping {
    u64 start, end;
    u64 bias;              // address - bias is the module's elf_addr.
    struct module *module; // NULL for generated code.
    u64 until_ns;          // When it was replaced; 0 for a current one.
    bool is_shared;        // Generated code in memory that forked processes share.
};

typedef vector(struct mapping) mapping_vector;

// All zeros is an empty one.
struct address_space {
    mapping_vector current;  // In order of address.
    mapping_vector replaced; // In order of time.
};

// Takes over the hold on the mapping's module. True if it replaced other code.
bool address_space_add(struct address_space *space, struct mapping mapping, u64 time_ns);

// What was at the address at that time, or NULL. Valid until the next change.
const struct mapping *address_space_find(const struct address_space *space, u64 address,
                                         u64 time_ns);

// The first current mapping that ends after the address, or NULL.
const struct mapping *address_space_next(const struct address_space *space, u64 address);

// For the child of a fork. `space` must be empty.
void address_space_copy(struct address_space *space, const struct address_space *parent);

// Drops what was replaced before that time.
void address_space_forget(struct address_space *space, u64 before_ns);

void address_space_free(struct address_space *space, u64 time_ns);

// Ends, at that time, each current mapping whose flag is false. True if there was one.
bool address_space_keep(struct address_space *space, const bool *is_mapped, u64 time_ns);

// Code that only leads to other code.
#pragma once

#include "base/types.h"

// How a stub of a procedure linkage table refers to its relocation.
struct plt_stub {
    u64 slot;  // The elf_addr of the word in the GOT that it jumps through, or 0.
    u32 index; // In .rela.plt, if there is no slot.
};

// The stub that holds the byte at `offset` of a table. False if there is none.
bool plt_read_stub(struct bytes table, u64 table_addr, u64 offset, struct plt_stub *out);

// Where a function goes that does nothing but jump; 0 for any other.
u64 plt_jump_target(struct bytes function, u64 elf_addr);

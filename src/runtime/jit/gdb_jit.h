// Names from GDB's JIT interface: a list in the process's memory of ELF objects that describe its
// generated code. LLVM keeps one, and so numba. All of it is untrusted, and changes as it is read.
#pragma once

#include "runtime/jit/code_ranges.h"
#include "target/memory/memory.h"

#define GDB_JIT_SYMBOL "__jit_debug_descriptor"
enum { GDB_JIT_DESCRIPTOR_BYTES = 24 };

// One list. All zeros but `descriptor` is a new one.
struct gdb_jit {
    u64 descriptor; // Its address.
    u64 read_ns;
    u64 head_hash;
    struct map objects; // Hash of an entry -> which of the table's codes came from it.
};

// Adds to `table` what has been registered since the last call, and vacates what has gone.
void gdb_jit_read(struct gdb_jit *list, struct memory *memory, u64 now_ns, struct jit_table *table);
void gdb_jit_free(struct gdb_jit *list);

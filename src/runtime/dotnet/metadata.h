// The tables and heaps of ECMA-335, in an assembly or in a portable PDB. Rows are read on demand.
#pragma once

#include "base/buffer.h"
#include "target/memory/memory.h"

enum metadata_table {
    TABLE_TYPES = 0x02,
    TABLE_METHOD_POINTERS = 0x05,
    TABLE_METHODS = 0x06,
    TABLE_NESTED_TYPES = 0x29,
    TABLE_DOCUMENTS = 0x30,
    TABLE_METHOD_LINES = 0x31,
    TABLE_COUNT = 0x40,
};

enum { METADATA_PDB_ID_BYTES = 20 };

struct metadata_stream {
    u64 address;
    u32 size;
};

struct metadata {
    struct metadata_stream strings, blobs, pdb;
    u8 heap_flags;
    u32 rows[TABLE_COUNT];
    u64 tables[TABLE_COUNT];
};

bool metadata_open(struct memory *memory, u64 address, u32 size, struct metadata *out);

// Rows count from 1. 0 if there is no such cell.
u32 metadata_cell(const struct metadata *metadata, struct memory *memory, enum metadata_table table,
                  u32 row, u32 column);

// Replaces the contents of `out`.
bool metadata_blob(const struct metadata *metadata, struct memory *memory, u32 index,
                   struct buffer *out);

// Appends a name like Shop.Cart.Line.Total, for a method of the nested type Line.
bool metadata_add_method_name(const struct metadata *metadata, struct memory *memory, u32 row,
                              struct buffer *out);

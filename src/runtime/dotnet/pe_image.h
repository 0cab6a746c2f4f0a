// An assembly as it lies in a process: with its sections loaded apart, or as one copy of its file.
#pragma once

#include "runtime/dotnet/metadata.h"

struct pe_part {
    u64 address; // 0 if it has none.
    u32 size;
};

struct pe_image {
    struct pe_part metadata;
    struct pe_part embedded_pdb;
    bool names_pdb;
    u8 pdb_id[METADATA_PDB_ID_BYTES];
};

bool pe_image_read(struct memory *memory, u64 start, bool is_flat, struct pe_image *out);

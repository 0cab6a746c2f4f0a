// Puts spans that may overlap into rows in which they do not. It takes constant time for each, and
// packs well if they come about in order of their ends. All zeros is an empty one.
#pragma once

#include "base/vector.h"

struct row_packer {
    u64_vector ends; // By row.
    size_t next;     // Among the rows that are not searched.
};

// The span's row. That is new if it equals the number of rows before the call.
u32 row_packer_place(struct row_packer *packer, u64 start_ns, u64 end_ns);
void row_packer_free(struct row_packer *packer);

// Puts spans that may overlap into rows in which they do not. It takes constant time for each, and
// packs well if they come about in order of their ends. All zeros is an empty one.
#pragma once

#include "base/vector.h"

struct lane_packer {
    u64_vector ends; // By row.
    size_t next;     // Among the rows that are not searched.
};

// The span's row. That is new if it equals the number of rows before the call.
u32 lane_packer_place(struct lane_packer *packer, u64 start_ns, u64 end_ns);
void lane_packer_free(struct lane_packer *packer);

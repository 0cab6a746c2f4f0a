// Tells the code that asks for memory from the code that only gets it: allocators, the standard
// libraries of C, C++ and Rust, and an interpreter under its managed frames. An allocation's site
// is its innermost frame that is none of those.
#pragma once

#include "recording/tables.h"

// All zeros is a new one.
struct allocation_sites {
    vector(bool) is_interpreter; // By module id.
    size_t functions_seen;
};

// The tables may have grown since the last call.
bool allocation_sites_has(struct allocation_sites *sites, const struct tables *tables,
                          frame_id frame, bool stack_has_managed);
void allocation_sites_free(struct allocation_sites *sites);

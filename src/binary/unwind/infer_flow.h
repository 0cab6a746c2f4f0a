// Infers unwind rules by following control flow through code that has no unwind data.
//
// A function's start has a known frame, and each instruction changes it in a known way. What no
// known start leads to (functions called only by pointer, the cases of a switch) is tried with a
// few likely frames, and gets rules only where the code bears one out: it returns with the stack
// balanced, or joins known code with the same frame.
#pragma once

#include "binary/unwind/infer_listing.h"
#include "binary/unwind/unwind.h"

// Appends the rows for [start, end), with `otherwise` where nothing could be inferred. The work is
// linear in the size of the listing.
void infer_flow_rows(const struct code_listing *listing, u64 start, u64 end,
                     struct unwind_rule otherwise, unwind_rows *out);

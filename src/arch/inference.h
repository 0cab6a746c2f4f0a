// Infers unwind rules by following control flow through code that has no unwind data.
//
// A function's start has a known frame, and each instruction changes it in a known way. What no
// known start leads to (functions called only by pointer, the cases of a switch) is tried with a
// few likely frames, and gets rules only where the code bears one out: it returns with the stack
// balanced, or joins known code with the same frame.
#pragma once

#include "arch/code.h"
#include "arch/unwind_rows.h"

// Appends the rows for `wanted`, a part of `context`, with `otherwise` where nothing could be
// inferred. `functions` are known starts, in any order and also outside the context. The work is
// linear in the size of the context.
void inference_rows(const struct code_segment *context, const u64_vector *functions,
                    struct code_range wanted, struct unwind_rule otherwise, unwind_rows *out);

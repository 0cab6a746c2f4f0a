// Spreads what is known of frames through code, from the places where a function is entered or
// left.
//
// It spreads along jumps in both directions, and so reaches the cases of a switch and functions
// that no symbol names. A call may never return, so it is crossed only last, and only into code of
// which nothing is known yet. Code that contradicts itself gets no rules.
#pragma once

#include "arch/code.h"
#include "arch/unwind_rows.h"

struct flow_request {
    const struct code_segment *code;
    const u64_vector *functions; // Known starts, in any order and also outside the code.
    struct code_range wanted;
    // The code jumps on through registers as it would return, and drops or adds arguments while it
    // has no frame. What then lies on the stack counts as its caller's.
    bool is_builtin;
};

void infer_flow_rows(const struct flow_request *request, unwind_rows *out);

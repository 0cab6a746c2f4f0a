// Infers the rule of a frame in generated code, where no function has a known start, by following
// the code from the pc to where it returns. Calls are taken to return with the stack as it was.
#pragma once

#include "arch/instruction.h"
#include "arch/rule.h"
#include "base/vector.h"

struct code_reader {
    // At least one whole instruction, if it can be read. Valid until the next call.
    struct bytes (*bytes_at)(struct code_reader *reader, u64 address);
};

struct frame_exit {
    struct unwind_rule rule;
    // It ends in a return. Any other is a jump that may be a tail call, or lies beyond a call that
    // may never return.
    bool is_sure;
    bool moves_sp; // The caller goes on with a stack pointer that the rule cannot tell.
};

enum { FRAME_EXIT_LIMIT = 3 };

struct return_search {
    struct frame_exit exits[FRAME_EXIT_LIMIT]; // A sure one is the only one.
    u32 exit_count;
    bool uses_fp; // The code has its locals below the frame pointer that it has at the pc.

    // The addresses of the instructions on the way to the first exit, in order. The first
    // `same_count` of them have the same exit as the pc, and `decisive` are those that shape it.
    u64_vector path, decisive;
    size_t same_count;
};

// Replaces the contents of `out`, which starts as all zeros. The work is bounded.
void return_search_run(struct code_reader *reader, u64 pc, struct return_search *out);

static inline void return_search_free(struct return_search *search)
{
    vector_free(&search->path);
    vector_free(&search->decisive);
}

// Looks for the nearest prologue before `pc` that sets up a frame pointer, and follows the code
// from there. If that leads to `pc`, tells how far above sp the frame pointer then is.
bool prologue_search_run(struct code_reader *reader, u64 pc, u64 *start, u32 *height);

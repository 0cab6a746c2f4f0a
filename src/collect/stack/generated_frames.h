// What the instructions say about frames in a process's generated code. Each answer is kept for as
// long as the code that it came from is unchanged.
#pragma once

#include "collect/stack/code_memory.h"

struct generated_frame {
    u64 offsets; // A bit for each pc in the line that this holds for.
    s32 witnesses[CODE_WITNESS_LIMIT];
    u64 code_hash; // Of the line and its witnesses.
    u64 made_ns;

    struct frame_exit exits[FRAME_EXIT_LIMIT];
    u32 exit_count;
    u64 host; // Where it first jumps into a file, or 0.
    bool uses_fp;
    bool has_height;
    bool has_sought_height;
    u32 height; // Of the frame pointer above sp.
};

// All zeros if the code cannot be read, or has lately been replaced and did not come with the
// sample.
struct generated_frame generated_frame_at(struct code_memory *code, u64 pc, bool needs_height);

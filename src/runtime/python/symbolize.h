// Gives Python frames their rows in the recording.
#pragma once

#include "collect/stack/symbolizer.h"

struct named_python_frame {
    frame_id frame;        // [lost symbol] if its code object is not to be had.
    function_id coroutine; // Its function if that is one, else 0.
    u32 role;              // enum asyncio_role
};

// `memory` is read only for code that is not yet known.
struct named_python_frame python_symbolize_frame(struct symbolizer *symbolizer,
                                                 struct process *process, struct memory *memory,
                                                 const struct python_frame *frame);

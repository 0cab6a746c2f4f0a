// Gives a runtime's frames their rows in the recording.
#pragma once

#include "collect/stack/symbolizer.h"

struct named_frame {
    frame_id frame;
    function_id coroutine; // Its function, if that is one.
    u32 task_role;         // enum task_role
};

// `memory` is needed only for code that the runtime has not met yet. What is not to be had from it
// is a [lost symbol].
struct named_frame symbolizer_managed_frame(struct symbolizer *symbolizer, struct process *process,
                                            struct runtime *runtime, struct memory *memory,
                                            const struct managed_frame *frame);

struct frame_row managed_frame_row(struct writer *writer, const char *language,
                                   const struct managed_symbol *symbol);

// Gives a runtime's frames their rows in the recording.
#pragma once

#include "collect/stack/symbolizer.h"

struct named_frame {
    // The frame, and then those that it is inlined into. They last until the next call.
    const frame_id *frames;
    u32 count;
    function_id coroutine; // Its function, if that is one.
    u32 task_role;         // enum task_role
    u32 unset_bytes;
    bool is_managed; // Any of them.
    bool is_sleep;   // The innermost that is managed.
};

// Names frames of one of a process's runtimes. It lasts for one sample.
struct managed_namer {
    struct symbolizer *symbolizer;
    struct runtime *runtime;
    struct known_frames *frames;
};

struct managed_namer managed_namer_of(struct symbolizer *symbolizer, struct process *process,
                                      struct runtime *runtime);

// `memory` is needed only for code that the runtime has not met yet. What is not to be had from it
// is a [lost symbol].
struct named_frame managed_namer_name(const struct managed_namer *namer, struct memory *memory,
                                      const struct managed_frame *frame);

struct frame_row managed_frame_row(struct writer *writer, const char *language,
                                   const struct managed_symbol *symbol);

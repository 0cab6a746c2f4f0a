// The kinds of tasks that runtimes have, as a recording's frames show them.
#pragma once

#include "recording/recording.h"

enum task_kind {
    TASKS_COROUTINES = 1,
    // These have stacks of their own, so any function can be suspended.
    TASKS_GREENLETS = 2,
    TASKS_GOROUTINES = 4,
    TASKS_VIRTUAL_THREADS = 8,
};

// A set of enum task_kind.
u32 task_kinds_of(const struct recording *recording);

// What they are called in a sentence, like "goroutines".
const char *task_kinds_title(const struct recording *recording);

// NULL, or a sentence that says that the recording's runtime has tasks which cannot be seen.
const char *task_kinds_unseen(const struct recording *recording);

// Whether a stack that starts with this frame is that of a greenlet other than the main one.
bool task_is_greenlet_root(const struct tables *tables, frame_id frame);

// The index, among a stack's frames from its root on, at which a task with a stack of its own
// begins. Their count if there is none, or if it is the runtime's own.
size_t task_first_frame(const struct tables *tables, const u32_vector *frames, bool has_greenlets);

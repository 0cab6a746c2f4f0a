// The stacks of tasks. A thread's sample that was taken in a task has the event loop or the
// scheduler under the task's frames. Without those it merges with the stacks of suspended tasks.
#pragma once

#include "recording/recording.h"

// All zeros is an empty one.
struct task_stacks {
    struct map cut;             // A stack and its coroutine -> the part from its task on.
    vector(bool) has_greenlets; // By thread id. All that such a thread runs is in some greenlet.
};

// Interns the stacks that task_stacks_cut gives. An error if the recording has no task.
must_use struct error *task_stacks_build(struct task_stacks *stacks, struct recording *recording,
                                         sample_type_id type);
void task_stacks_free(struct task_stacks *stacks);

// Makes the sample's stack begin at its task. False if it is of none.
bool task_stacks_cut(const struct task_stacks *stacks, struct sample *sample);

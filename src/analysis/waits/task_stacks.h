// The stacks of tasks. A thread's sample that was taken in a task has the event loop
// under the task's frames. Without those it merges with the await chains of suspended tasks.
#pragma once

#include "recording/recording.h"

// Interns the stacks that task_stacks_cut gives, and fills `stacks` with what it needs. An error if
// the recording has no task.
must_use struct error *task_stacks_build(struct map *stacks, struct recording *recording,
                                         sample_type_id type);

// Makes the sample's stack begin at its task. False if it is of none.
bool task_stacks_cut(const struct map *stacks, struct sample *sample);

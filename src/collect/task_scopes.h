// Gives the suspended tasks of one look their zones and labels, as scopes of the recording.
//
// A task that waits for others has its time in theirs. So they are inside its zones, as they are
// under its frames, and have its labels unless they have their own.
#pragma once

#include "base/map.h"
#include "recording/writer.h"
#include "runtime/api/tasks.h"

// Set the first three members, and leave the rest zero.
struct task_scopes {
    const struct task_list *tasks;
    struct memory *memory;
    struct writer *writer;
    struct map events; // Its address in the target -> zone_event_id.
    vector(struct task_scope) by_task;
};

// Its parent's must have been built.
scope_id task_scopes_build(struct task_scopes *scopes, u32 index);
void task_scopes_free(struct task_scopes *scopes);

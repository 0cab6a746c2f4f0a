// Who waits for whom, and the deadlocks that follow from it.
#pragma once

#include "dump/snapshot.h"

// Drops a wait that the thread's named stack does not bear out, and adds one that only it shows.
void waits_check_with_stack(struct view *view, const struct tables *tables, stack_id stack);

// The process has a thread for each view, in the same order.
void waits_connect(const struct snapshot *snapshot, struct dump_process *process);

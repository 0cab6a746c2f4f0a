// Who waits for whom, and the deadlocks that follow from it.
#pragma once

#include "dump/snapshot.h"

// Drops a wait that the thread's named stack does not bear out, and adds one that only it shows.
void waits_check_with_stack(const struct snapshot *snapshot, struct thread_capture *capture,
                            const struct tables *tables, stack_id stack);

// The process has a thread for each capture, in the same order.
void waits_connect(const struct snapshot *snapshot, struct dump_process *process);

// Finds the threads that wait for a lock which records no owner. Their frames have their source
// lines.
void waits_find_plain_locks(const struct snapshot *snapshot, struct dump_process *process);

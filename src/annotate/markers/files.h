// The marker files of one process: their lines become ranges of the recording as they are written.
// docs/markers.md has the rules.
#pragma once

#include "collect/process/process_table.h"

// `fd` is taken, and is -1 for a file that could not be opened. `mapper_tid` is 0 if unknown.
void marker_files_add(struct process_table *table, struct process *process, int fd,
                      const char *path, u32 mapper_tid);

// Whether the process has a file with that inode already.
bool marker_files_have(const struct process *process, u64 inode);

// Reads what has been added to the process's files, and closes those that will get no more. Returns
// how many markers came too late for the recording that they belong in.
u64 marker_files_read(struct process_table *table, struct process *process, bool is_last_chance);

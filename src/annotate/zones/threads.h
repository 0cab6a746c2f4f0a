// Finds the row for a thread that a program names by its tid.
#pragma once

#include "collect/process/process_table.h"

struct zone_threads {
    struct process_table *table;
    struct process *process;
    bool is_in_namespace; // The program's tids are not ours.
    u32 inner_pid;
    u64 complete_ns; // Up to when the table knows all that it will, in the recording's time.
    // Each further copy of the library in a process gets rows of its own, since the records of two
    // do not come in one order of time.
    bool needs_own_rows;
    bool has_read_procfs;
};

// As zone_sink's find_thread.
thread_id zone_threads_find(void *threads, u32 tid, u64 time_ns);

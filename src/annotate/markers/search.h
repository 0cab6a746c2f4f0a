// How marker files are found. A program announces one by mapping it, which the perf and bpf engines
// are told of. Where nobody was told, it is looked for among what the process has mapped or open.
#pragma once

#include "collect/process/process_table.h"

// For a mapping whose path marker_path_parse accepts.
void marker_search_announced(struct process_table *table, struct process *process,
                             const struct mapping_event *mapping);

// Looks once at a process that is running.
void marker_search_now(struct process_table *table, struct process *process);

// For an engine that is told of no mapping. Call it often: it looks at each process from time to
// time, and also by name in its working folder and its temporary folder.
void marker_search_poll(struct process_table *table);

// For files that were closed before any poll. A thread's is looked for once it has ended.
void marker_search_by_name(struct process_table *table, struct process *process,
                           bool is_last_chance);

// The processes that the collector knows, and their rows in the recording.
#pragma once

#include "collect/process/process.h"

// What may name a process's service. A command's container and unit are only the recorder's own.
enum service_sources { SERVICES_NONE, SERVICES_DECLARED, SERVICES_BY_PLACE };

struct process_table {
    enum service_sources services;
    struct map by_pid; // -> the latest struct process *
    struct writer *writer;
    u64 start_ns;  // Of the recording.
    u64 begin_ns;  // Of sampling.
    u64 run_id;    // 0 unless the recording is cut into intervals.
    u64 origin_ns; // The start of the first recording.
    const struct replay *replay;
};

void process_table_init(struct process_table *table, struct writer *writer, u64 start_ns);
void process_table_free(struct process_table *table);

// From here on only what has samples gets a row, and a process's row has an identity.
void process_table_span_intervals(struct process_table *table);

// Ends the process that had that pid, if it has not ended.
struct process *process_table_add(struct process_table *table, u32 pid, u64 start_ns);

// The process that had that pid at that time, or NULL. UINT64_MAX gives the latest.
struct process *process_table_find(const struct process_table *table, u32 pid, u64 time_ns);

// The latest with that pid if it is still running, or else NULL.
struct process *process_table_live(const struct process_table *table, u32 pid);

// As in its row.
u64 process_table_identity(const struct process_table *table, const struct process *process);

// Gives the process a row if it has none.
process_id process_table_process_id(struct process_table *table, struct process *process);

// Gives the thread, and its process, a row if it has none.
thread_id process_table_thread_id(struct process_table *table, struct process *process,
                                  struct thread *thread);

// The same for a caller that keeps the id, and counts on the thread's later samples to have it.
thread_id process_table_lasting_thread_id(struct process_table *table, struct process *process,
                                          struct thread *thread);

// From that time on, the samples of a thread that is `reused_by` a runtime have this name. The
// earlier ones keep theirs, unless they must share a row: then all get the runtime's.
void process_table_hand_over_thread(struct process_table *table, struct process *process,
                                    struct thread *thread, const char *name, u64 time_ns);

// Writes an ended thread's row and forgets it, so that its tid can be used again.
void process_table_forget_thread(struct process_table *table, struct process *process, u32 tid);

// Brings all rows up to date, and forgets whatever ended before that time.
void process_table_sweep(struct process_table *table, u64 ended_before_ns);

// A time as the recording counts it.
static inline u64 process_table_time(const struct process_table *table, u64 time_ns)
{
    return time_ns > table->start_ns ? time_ns - table->start_ns : 0;
}

// What a source tells the collector of processes, threads and mappings. Events must come in order
// of time, and before any sample that is later. Repeats do no harm.
#pragma once

#include "collect/collector.h"

// Reads a process that is already running from /proc. Subscribe to its events first. `exec_ns` is
// when it began to run its program, or 0 if that was before the recording.
void collector_adopt(struct collector *collector, u32 pid, u64 exec_ns);

// Our own child, which is of no interest until its exec.
void collector_expect(struct collector *collector, u32 pid);

// A new thread, or a new process if `pid` equals `tid`.
void collector_fork(struct collector *collector, u64 time_ns, u32 pid, u32 tid, u32 parent_pid,
                    u32 parent_tid);
void collector_exec(struct collector *collector, u64 time_ns, u32 pid, const char *comm);
void collector_rename(struct collector *collector, u64 time_ns, u32 pid, u32 tid, const char *comm);
void collector_mapping(struct collector *collector, const struct mapping_event *mapping);
void collector_exit(struct collector *collector, u64 time_ns, u32 pid, u32 tid);

// Some runtimes can be walked only once they have described themselves in their process's memory.
// This looks whether they have. True if the process's runtimes have changed.
bool collector_prepare_runtimes(struct collector *collector, struct process *process,
                                struct memory *memory);

// Reads a process's mappings from /proc again, because an event must have gone missing.
void collector_rescan(struct collector *collector, struct process *process, u32 tid);

// Whether collector_mapping should get a mapping of that path even if it is not executable.
bool collector_wants_data_mapping(const struct collector *collector, const char *path);

// Such mappings of that process have gone unannounced. With 0, those of any process may have: say
// so at each drain for as long as that lasts.
void collector_missed_mappings(struct collector *collector, u32 pid);

// What a source saw at the end of an exec. False if the collector was not told of that exec.
struct exec_details {
    u64 time_ns;
    u32 pid, inner_pid;
    struct bytes arguments; // Separated by NULs.
    const char *cgroup;
    u32 uid; // 0 also if the source does not know it.
};
bool collector_exec_details(struct collector *collector, const struct exec_details *details);

// Says when sampling began. Threads that were there before count from then.
void collector_begin(struct collector *collector, u64 time_ns);

// Says that all events up to that time have been delivered.
void collector_advance(struct collector *collector, u64 time_ns);

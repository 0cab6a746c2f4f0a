// How the collector follows each process's resident memory (RSS).
//
// It reads /proc in rounds, which take a bounded share of a CPU however many processes there are.
// The kernel's high-water mark gives the spikes between two readings. What happened after the last
// reading is known from a source that sees each program's end, and else only for the command.
#pragma once

#include "collect/collector.h"
#include "collect/command_end.h"
#include "target/proc/memory_status.h"

struct rss_options {
    bool source_sees_ends;      // It calls collector_rss_exec and collector_rss_exit.
    bool source_sees_processes; // Every one, however short its life.
};

// Before the source starts. Without it, the functions below must not be called.
void collector_open_rss(struct collector *collector, struct rss_options options);

// After each drain. Returns when it would like the next, or UINT64_MAX.
u64 collector_read_rss(struct collector *collector, bool is_last);

// `pid_peak_bytes` is getrusage's figure: the highest RSS of all the programs that the pid has run
// to their end.
void collector_rss_exec(struct collector *collector, u32 pid, u64 time_ns, u64 pid_peak_bytes);

struct rss_exit {
    u64 time_ns;
    u32 pid;
    bool is_oom_victim; // The kernel has marked it as one, and SIGKILL has ended it.
    u64 pid_peak_bytes;
    const struct memory_status *status; // NULL if its memory was gone already.
};

void collector_rss_exit(struct collector *collector, const struct rss_exit *exit);

// Before the last drain.
void collector_rss_command_end(struct collector *collector, struct command_end end);

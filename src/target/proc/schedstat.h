// Watches a thread from outside through /proc, cheaply enough to do so at each sample.
#pragma once

#include "base/types.h"

struct schedstat {
    u32 tid;
    int times_fd, state_fd; // -1 unless they are kept open.
};

struct thread_times {
    u64 cpu_ns;      // Exact while it is off the CPU, else behind by up to schedstat_lag_ns().
    u64 runnable_ns; // Waiting for a CPU, up to its last arrival on one.
    u64 arrivals;    // On a CPU. 0 where the kernel does not count them.
};

struct thread_stat {
    char state; // 'R' on a CPU or waiting for one.
    char comm[16];
    bool is_exiting;
    u32 cpu, parent_pid;
    u64 kernel_ns;             // Its CPU time in the kernel, to 10 ms.
    u64 children_ns;           // The CPU time of those that its process has reaped, to 10 ms.
    u64 code_start, stack_top; // Of the program. The top is 0 if we may not know it.
};

struct schedstat schedstat_of(u32 tid);

// Between these two, reading is several times faster and takes two descriptors.
void schedstat_hold(struct schedstat *meter);
void schedstat_release(struct schedstat *meter);

// False if the thread is gone.
bool schedstat_times(const struct schedstat *meter, struct thread_times *out);
bool schedstat_state(const struct schedstat *meter, struct thread_stat *out);

// How often it has left the CPU to wait or to stop, and for any reason. These are slow.
u64 schedstat_waits(const struct schedstat *meter);
u64 schedstat_switches(const struct schedstat *meter);

u64 schedstat_lag_ns(void);

// The CPU time of all of a process's threads, past ones too. False if it is gone.
bool schedstat_process_ns(u32 pid, u64 *out);

// As schedstat_state for its first thread, but with the times of all.
bool schedstat_process_state(u32 pid, struct thread_stat *out);

// The CPU time of the children that we have reaped ourselves, with theirs.
u64 schedstat_reaped_ns(void);

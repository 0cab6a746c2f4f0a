// A thread that waits for the CPU that the caller is on. It cannot run for as long as it stays
// there, which only the scheduler decides. See engine/realtime_thread.h.
#pragma once

#include "target/proc/schedstat.h"

struct preempted_thread {
    struct thread_times times;
    struct thread_stat state;
    u64 switches; // Only where the kernel counts no arrivals.
};

// False unless it is ready to run, in the queue of `cpu`, which the caller must be pinned to.
bool preempted_thread_read(const struct schedstat *meter, u32 cpu, struct preempted_thread *out);
// The same, for a caller that has just read its times.
bool preempted_thread_read_state(const struct schedstat *meter, u32 cpu, struct thread_times times,
                                 struct preempted_thread *out);

// Whether it has not run since it was read, on any CPU.
bool preempted_thread_has_stayed(const struct schedstat *meter,
                                 const struct preempted_thread *earlier);

// perf_event_open(2), and the CPUs to call it for.
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"
#include "base/vector.h"

// -1, with errno set, on failure. `pid` is a descriptor under PERF_FLAG_PID_CGROUP.
int perf_event_open(struct perf_event_attr *attributes, int pid, u32 cpu, unsigned long flags);

// Appends the numbers of the CPUs that are online.
must_use struct error *perf_online_cpus(u32_vector *out);

// Appends those that should have a ring, which may be offline now.
must_use struct error *perf_ring_cpus(u32_vector *out);

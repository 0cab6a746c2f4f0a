// Perf events, and the rings that they write to.
#pragma once

#include <linux/perf_event.h>

#include "base/buffer.h"
#include "base/error.h"

// -1, with errno set, on failure. `pid` is a descriptor under PERF_FLAG_PID_CGROUP.
int perf_event_open(struct perf_event_attr *attributes, int pid, u32 cpu, unsigned long flags);

// Appends the numbers of the CPUs that are online.
must_use struct error *perf_online_cpus(u32_vector *out);

// Fails if the kernel would throttle that rate.
must_use struct error *perf_check_rate(u32 rate_hz);

struct perf_ring {
    int fd;
    struct perf_event_mmap_page *page;
    size_t data_size;
};

// Takes the descriptor. It settles for a smaller ring where locked memory is short. Close it after
// a failure too.
must_use struct error *perf_ring_open(struct perf_ring *ring, int fd, size_t data_size);
void perf_ring_close(struct perf_ring *ring);

// Moves all whole records to the end of `out`.
void perf_ring_take(struct perf_ring *ring, struct buffer *out);

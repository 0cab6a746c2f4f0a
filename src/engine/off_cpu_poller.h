// Time off the CPU for the engines that cannot watch the scheduler. It looks at each thread in
// /proc, and never pauses one.
//
// The kernel's counts give each thread's time on a CPU and waiting for one, and the rest is time
// blocked. That goes to the stacks that the thread is found blocked in, which cannot change and so
// are read only once.
#pragma once

#include "collect/collector.h"

struct off_cpu_poller {
    struct collector *collector; // NULL if there is no polling.
    u64 period_ns;
    bool live;   // The recording is read as it grows, so long waits are written in pieces.
    u64 cost_ns; // Of the last round.
    u64 next_ns; // When the next round is due.
};

// It observes the collector from here on.
struct off_cpu_poller off_cpu_poller_start(struct collector *collector, u64 period_ns, bool live);

// All need the collector's lock.
void off_cpu_poller_run(struct off_cpu_poller *poller);
// Writes the waits that have not ended as far as they have come.
void off_cpu_poller_cut(struct off_cpu_poller *poller);
void off_cpu_poller_finish(struct off_cpu_poller *poller);

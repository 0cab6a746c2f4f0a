// A perf clock that takes one sample of one thread, and wakes whoever polls it. That gives the
// registers of a running thread without a stop.
#pragma once

#include "engine/perf_event/clock_sample.h"

// All zeros is a closed one.
struct thread_clock {
    struct perf_ring ring;
};

// Has the thread sampled once it has run for a moment. False if that is refused. Close it
// after a failure too.
bool thread_clock_open(struct thread_clock *clock, u32 tid);

// The sample, which the caller owns, or NULL if there is none yet.
struct taken_sample *thread_clock_take(struct thread_clock *clock);

void thread_clock_close(struct thread_clock *clock);

// Clocks in nanoseconds. Events of every source are timed on CLOCK_MONOTONIC.
#pragma once

#include <time.h>

#include "base/types.h"

static inline u64 clock_read_ns(clockid_t clock)
{
    struct timespec now = { 0 };
    clock_gettime(clock, &now);
    return (u64)now.tv_sec * NS_PER_S + (u64)now.tv_nsec;
}

static inline u64 clock_now_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

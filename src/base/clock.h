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

// For the calls that take a duration, or a time on some clock, as a timespec.
static inline struct timespec timespec_from_ns(u64 ns)
{
    return (struct timespec){ .tv_sec = (time_t)(ns / NS_PER_S), .tv_nsec = (long)(ns % NS_PER_S) };
}

static inline u64 timespec_to_ns(struct timespec time)
{
    return (u64)time.tv_sec * NS_PER_S + (u64)time.tv_nsec;
}

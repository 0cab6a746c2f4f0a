// Clocks in nanoseconds. Events of every source are timed on the host's CLOCK_MONOTONIC, which a
// time namespace shifts for the programs in it, but not in what the kernel records.
#pragma once

#include <time.h>

#include "base/types.h"

static inline u64 timespec_to_ns(struct timespec time)
{
    return (u64)time.tv_sec * NS_PER_S + (u64)time.tv_nsec;
}

static inline u64 clock_read_ns(clockid_t clock)
{
    struct timespec now = { 0 };
    clock_gettime(clock, &now);
    return timespec_to_ns(now);
}

u64 clock_now_ns(void);

// For the calls that wait until a time on CLOCK_MONOTONIC.
struct timespec clock_deadline(u64 time_ns);

// How far a process's CLOCK_MONOTONIC is ahead of the host's. False if the process is gone.
bool clock_offset_of(u32 pid, s64 *offset_ns);

// For the calls that take a duration, or a time on some clock, as a timespec.
static inline struct timespec timespec_from_ns(u64 ns)
{
    return (struct timespec){ .tv_sec = (time_t)(ns / NS_PER_S), .tv_nsec = (long)(ns % NS_PER_S) };
}

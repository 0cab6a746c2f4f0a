// Work for a given CPU time, so that a busy machine changes no test's numbers.
#pragma once

#include <time.h>

// A function that stays a frame of its own.
#define FRAME __attribute__((noinline, noclone))

// After a call, keeps it from being a tail call.
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

static inline double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) void busy_for(double seconds)
{
    for (double end = thread_seconds() + seconds; thread_seconds() < end;) {
        for (int i = 0; i < 50000; i++)
            __asm__ volatile("");
    }
}

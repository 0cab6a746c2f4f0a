// Works for a given CPU time, all of it in the function that says so.
#pragma once

#include <time.h>

static inline long cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#define SPIN(ms)                                        \
    for (long end = cpu_ms() + (ms); cpu_ms() < end;) { \
        for (volatile int i = 0; i < 200000; i = i + 1) \
            ;                                           \
    }

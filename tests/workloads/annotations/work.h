#pragma once

#include <time.h>

// Works for that much CPU time, in the caller's frame.
static inline __attribute__((always_inline)) void work_ms(long ms)
{
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do {
        for (volatile int i = 0; i < 20000; i++)
            ;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < ms);
}

#define WORK_FUNCTION(name, ms)                   \
    __attribute__((noipa)) static void name(void) \
    {                                             \
        work_ms(ms);                              \
    }

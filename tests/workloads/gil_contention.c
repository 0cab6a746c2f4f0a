// For gil_contention.py, which calls this without the GIL.
#include <time.h>

// Sleeps for 1 ms, and returns the monotonic time at which the caller starts to take the GIL back.
double nap(void)
{
    struct timespec time = { .tv_nsec = 1000000 };
    nanosleep(&time, NULL);
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

// Spins on the clock and adds up the gaps that it sees: the time that was taken from it.
#include <stdio.h>
#include <time.h>

// Reading the clock takes far less than the first. Anything over the second is the scheduler's.
enum { LEAST_GAP_NS = 1000, MOST_GAP_NS = 200000 };

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

// Prints the seconds lost in short gaps, and in all gaps.
void spin(double seconds)
{
    long short_ns = 0;
    long all_ns = 0;
    long last_ns = now_ns();
    for (long end_ns = last_ns + (long)(seconds * 1e9); last_ns < end_ns;) {
        long gap_ns = now_ns() - last_ns;
        last_ns += gap_ns;
        if (gap_ns < LEAST_GAP_NS)
            continue;
        all_ns += gap_ns;
        short_ns += gap_ns < MOST_GAP_NS ? gap_ns : 0;
    }
    printf("gaps %.9f %.9f\n", (double)short_ns / 1e9, (double)all_ns / 1e9);
    fflush(stdout);
}

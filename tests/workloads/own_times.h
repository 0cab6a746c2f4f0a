// Lets a workload say how long a piece of its work took, for tests/support/scheduling.py. If
// OWN_TIMES names a file, each piece adds a line to it: its CPU time, its time on a CPU by the wall
// clock, and its number of turns there. The two times differ by what a hypervisor took. A piece
// must not sleep.
#pragma once

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

struct own_times {
    long cpu_ns, on_cpu_ns, turns;
};

static int own_times_fd = -1;

static inline void own_times_open(void)
{
    const char *path = getenv("OWN_TIMES");
    if (path)
        own_times_fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
}

static inline long own_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

// The clocks and the time spent waiting for a CPU must all be of one turn.
static inline struct own_times own_times_now(void)
{
    struct own_times now = { .turns = -1 };
    int fd = own_times_fd < 0 ? -1 : open("/proc/thread-self/schedstat", O_RDONLY);
    long waited_ns = 0, turns = 0;
    for (char text[80] = ""; fd >= 0 && pread(fd, text, sizeof(text) - 1, 0) > 0;) {
        if (sscanf(text, "%*d %ld %ld", &waited_ns, &turns) != 2 || turns == now.turns)
            break;
        now = (struct own_times){ own_clock_ns(CLOCK_THREAD_CPUTIME_ID),
                                  own_clock_ns(CLOCK_MONOTONIC) - waited_ns, turns };
    }
    if (fd >= 0)
        close(fd);
    return now;
}

static inline void own_times_report(struct own_times start)
{
    struct own_times end = own_times_now();
    if (own_times_fd >= 0)
        dprintf(own_times_fd, "%ld %ld %ld\n", end.cpu_ns - start.cpu_ns,
                end.on_cpu_ns - start.on_cpu_ns, 1 + end.turns - start.turns);
}

// usage: zones cost THREADS BATCHES   prints the ns of two rdtsc, of a zone, and of one that is off
//        zones flood RATE SECONDS     makes zones of varied length at that rate; prints their
//        number
//
// Built as C++ with TRACY_ENABLE, its zones are Tracy's.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

#ifdef TRACY_ENABLE
#include <tracy/Tracy.hpp>
#define ZONE(name) ZoneScopedN(name)
#define ZONE_OFF(name) ZoneNamedN(zone, name, false)
#define IS_READY TracyIsConnected
#else
#include <stackline.h>
#define ZONE(name) STACKLINE_ZONE("on", name)
#define ZONE_OFF(name) STACKLINE_ZONE("off", name)
#define IS_READY (stackline_subsystem_enable("off", false), true)
#endif

enum { BATCH = 20000, MAX_THREADS = 2 };

#define LONG_NAME(n) \
    "step " #n " of a task whose name is as long as that of a C++ template, and then some more"

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#define ADD_TIME(sum, statement)                            \
    do {                                                    \
        double start = seconds_on(CLOCK_THREAD_CPUTIME_ID); \
        for (int i = 0; i < BATCH; i++) {                   \
            statement;                                      \
            __asm__ volatile("" ::: "memory");              \
        }                                                   \
        sum += seconds_on(CLOCK_THREAD_CPUTIME_ID) - start; \
    } while (0)

struct sums {
    int batches;
    double floor, on, off;
};

// The cases take turns, since the machine's speed drifts. The first tenth only warms the rings.
static void *measure(void *argument)
{
    struct sums *sums = (struct sums *)argument;
    for (int batch = -sums->batches / 10; batch < sums->batches; batch++) {
        if (batch == 0)
            sums->floor = sums->on = sums->off = 0;
        ADD_TIME(sums->floor, __asm__ volatile("" ::"r"(__rdtsc()), "r"(__rdtsc())));
        ADD_TIME(sums->on, ZONE("empty"));
        ADD_TIME(sums->off, ZONE_OFF("empty"));
    }
    return NULL;
}

static void cost(int thread_count, int batches)
{
    pthread_t threads[MAX_THREADS];
    struct sums sums[MAX_THREADS], all = { 0, 0, 0, 0 };
    for (int i = 0; i < thread_count; i++) {
        sums[i].batches = batches;
        pthread_create(&threads[i], NULL, measure, &sums[i]);
    }
    for (int i = 0; i < thread_count; i++) {
        pthread_join(threads[i], NULL);
        all.floor += sums[i].floor;
        all.on += sums[i].on;
        all.off += sums[i].off;
    }
    double scale = 1e9 / thread_count / batches / BATCH;
    printf("%f %f %f\n", all.floor * scale, all.on * scale, all.off * scale);
}

static void work(unsigned steps)
{
    while (steps--)
        __asm__ volatile("");
}

static void flood(double rate, double seconds)
{
    unsigned long made = 0, random = 1;
    double start = seconds_on(CLOCK_MONOTONIC), elapsed;
    while ((elapsed = seconds_on(CLOCK_MONOTONIC) - start) < seconds) {
        for (int i = 0; i < 100 && (double)made < rate * elapsed; i++, made++) {
            random = random * 6364136223846793005 + 1442695040888963407;
            unsigned steps = (unsigned)((double)(random >> 48) * 3e8 / 65536 / rate);
            if (random >> 40 & 1) {
                ZONE(LONG_NAME(1));
                work(steps);
            } else {
                ZONE(LONG_NAME(2));
                work(steps);
            }
        }
    }
    printf("%lu\n", made);
}

int main(int argc, char **argv)
{
    alarm(120);
    if (argc != 4)
        return 2;
    while (!IS_READY)
        usleep(1000);
    if (strcmp(argv[1], "flood") == 0)
        flood(atof(argv[2]), atof(argv[3]));
    else if (atoi(argv[2]) <= MAX_THREADS)
        cost(atoi(argv[2]), atoi(argv[3]));
    fflush(stdout);
    _exit(0); // Tracy's client would wait for its viewer to leave.
}

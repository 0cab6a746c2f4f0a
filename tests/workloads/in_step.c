// in_step HZ SECONDS [thread]: a loop that is locked to the clock, with four equal phases in each
// turn. It runs until it has had that much CPU time, and then prints how much each phase has had.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { PHASES = 4, LONGEST_STEP_NS = 100000 };

static double turns_per_ns, seconds;
static long spent_ns[PHASES];

static long read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

// A long step is time off the CPU.
static inline __attribute__((always_inline)) void stay_in(int phase)
{
    static long last_ns;
    for (;;) {
        long now_ns = read_ns(CLOCK_MONOTONIC), step_ns = now_ns - last_ns;
        last_ns = now_ns;
        spent_ns[phase] += step_ns < LONGEST_STEP_NS ? step_ns : 0;
        if ((long)((double)now_ns * turns_per_ns * PHASES) % PHASES != phase)
            return;
    }
}

#define PHASE(number)                                \
    __attribute__((noipa)) void phase_##number(void) \
    {                                                \
        stay_in(number);                             \
    }

PHASE(0)
PHASE(1)
PHASE(2)
PHASE(3)

static void *loop(void *nothing)
{
    while ((double)(spent_ns[0] + spent_ns[1] + spent_ns[2] + spent_ns[3]) < seconds * 1e9) {
        phase_0();
        phase_1();
        phase_2();
        phase_3();
    }
    return nothing;
}

int main(int count, char **arguments)
{
    turns_per_ns = atof(arguments[1]) / 1e9;
    seconds = atof(arguments[2]);
    pthread_t thread;
    if (count > 3 && pthread_create(&thread, NULL, loop, NULL) == 0)
        pthread_join(thread, NULL);
    else
        loop(NULL);
    for (int phase = 0; phase < PHASES; phase++)
        printf("%.6f\n", (double)spent_ns[phase] / 1e9);
    return 0;
}

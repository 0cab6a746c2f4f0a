// cpu_time SCENE MILLISECONDS: uses about that much CPU time in a way that sampling tends to miss,
// and then prints what getrusage says of it and its children.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "own_times.h"

#define KEPT __attribute__((noipa))

static double total_ms;

static double read_ms(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double usage_s(int who)
{
    struct rusage usage;
    getrusage(who, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static double used_ms(void)
{
    return 1e3 * (usage_s(RUSAGE_SELF) + usage_s(RUSAGE_CHILDREN));
}

KEPT static void compute(double ms, long steps)
{
    struct own_times start = own_times_now();
    for (double end_ms = read_ms(CLOCK_THREAD_CPUTIME_ID) + ms;
         read_ms(CLOCK_THREAD_CPUTIME_ID) < end_ms;) {
        for (volatile long step = 0; step < steps; step++) {
        }
    }
    own_times_report(start);
}

KEPT static void steady(double ms)
{
    compute(ms, ms < 1 ? 30000 : 1000000);
    __asm__ volatile("");
}

KEPT static void *brief(void *nothing)
{
    compute(0.4, 30000);
    return nothing;
}

KEPT static void *in_kernel(void *ms)
{
    static char bytes[1 << 20];
    pthread_setname_np(pthread_self(), "in_kernel");
    struct own_times start = own_times_now();
    for (double end_ms = read_ms(CLOCK_THREAD_CPUTIME_ID) + *(double *)ms;
         read_ms(CLOCK_THREAD_CPUTIME_ID) < end_ms && getrandom(bytes, sizeof(bytes), 0) > 0;) {
    }
    own_times_report(start);
    return NULL;
}

KEPT static int descend(int depth)
{
    volatile int kept = depth;
    if (depth)
        descend(depth - 1);
    else
        steady(total_ms);
    return kept;
}

static void run_thread(void *(*run)(void *))
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, NULL) == 0)
        pthread_join(thread, NULL);
}

static void run_process(void)
{
    if (fork() == 0)
        _exit(brief(NULL) != NULL);
    wait(NULL);
}

// Half of the time in a thread that computes, and half in one that is in the kernel.
static void side_by_side(void)
{
    double half_ms = total_ms / 2;
    pthread_t thread;
    pthread_create(&thread, NULL, in_kernel, &half_ms);
    steady(half_ms);
    pthread_join(thread, NULL);
}

// Prints how long it has computed itself. Turns of one length could fall in step with its clock.
static void create_threads(void)
{
    double own_ms = 0;
    while (used_ms() < total_ms) {
        double start_ms = read_ms(CLOCK_THREAD_CPUTIME_ID);
        steady(0.2 + 0.4 * drand48());
        own_ms += read_ms(CLOCK_THREAD_CPUTIME_ID) - start_ms;
        run_thread(brief);
    }
    printf("%.6f\n", own_ms / 1e3);
}

static void say_and_wait(const char *word)
{
    puts(word);
    fflush(stdout);
    getchar();
}

// It tells when it has had a quarter of its time, and when three, and waits for an answer.
static void announce(void)
{
    steady(total_ms / 4);
    say_and_wait("begun");
    compute(total_ms / 2, 1000000);
    say_and_wait("ending");
    steady(total_ms / 4);
}

int main(int count, char **arguments)
{
    const char *scene = arguments[1];
    total_ms = atof(arguments[2]);
    own_times_open();
    while (!strcmp(scene, "threads") && used_ms() < total_ms)
        run_thread(brief);
    while (!strcmp(scene, "processes") && used_ms() < total_ms)
        run_process();
    if (!strcmp(scene, "creator"))
        create_threads();
    if (!strcmp(scene, "kernel"))
        in_kernel(&total_ms);
    if (!strcmp(scene, "both"))
        side_by_side();
    if (!strcmp(scene, "deep"))
        descend(1000);
    if (!strcmp(scene, "steady"))
        steady(total_ms);
    if (!strcmp(scene, "announce"))
        announce();
    printf("%.6f\n", used_ms() / 1e3);
    return 0;
}

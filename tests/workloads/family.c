// Processes and threads in many shapes. Each does its work in a function that tells the shape.
// usage: family SHAPE COUNT MILLISECONDS
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "busy.h"
#include "own_times.h"

#ifndef WORK
#define WORK work
#endif

static double seconds;
static pthread_barrier_t all_started;

FRAME void WORK(void)
{
    busy_for(seconds);
}

static inline __attribute__((always_inline)) void work_and_report(void)
{
    struct own_times start = own_times_now();
    WORK();
    own_times_report(start);
}

FRAME void descend(int depth)
{
    if (depth > 1)
        descend(depth - 1);
    else
        busy_for(seconds);
    KEEP_FRAME();
}

FRAME void *thread_main(void *barrier)
{
    pthread_setname_np(pthread_self(), "worker");
    if (barrier)
        pthread_barrier_wait(barrier);
    work_and_report();
    return NULL;
}

static void run_threads(int count, pthread_barrier_t *barrier)
{
    pthread_t *threads = calloc(count, sizeof(*threads));
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, thread_main, barrier);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void run_programs(char **argv, int count)
{
    for (int i = 0; i < count; i++) {
        if (fork() == 0) {
            execl(argv[0], argv[0], "one", "1", argv[3], NULL);
            _exit(1);
        }
        if (i > 0)
            wait(NULL);
    }
}

// Says when its workers are there, and sets them going when standard input ends.
static void serve(int count)
{
    char byte;
    for (int i = 0; i < count; i++) {
        if (fork() == 0) {
            if (read(0, &byte, 1) == 0)
                run_threads(1, NULL);
            exit(0);
        }
    }
    pthread_t thread;
    pthread_barrier_init(&all_started, NULL, 2);
    pthread_create(&thread, NULL, thread_main, &all_started);
    puts("ready");
    fflush(stdout);
    if (read(0, &byte, 1) == 0)
        pthread_barrier_wait(&all_started);
    pthread_join(thread, NULL);
}

FRAME void *outlive_main(void *unused)
{
    char byte;
    puts("ready");
    fflush(stdout);
    if (read(0, &byte, 1) == 0)
        WORK();
    return NULL;
}

FRAME void *exec_from_thread(void *arguments)
{
    char **argv = arguments;
    execl(argv[0], argv[0], "one", "1", argv[3], NULL);
    return NULL;
}

static void print_cpu_seconds(void)
{
    struct rusage usage[2];
    getrusage(RUSAGE_SELF, &usage[0]);
    getrusage(RUSAGE_CHILDREN, &usage[1]);
    double total = 0;
    for (int i = 0; i < 2; i++)
        total += usage[i].ru_utime.tv_sec + usage[i].ru_stime.tv_sec +
                 (usage[i].ru_utime.tv_usec + usage[i].ru_stime.tv_usec) / 1e6;
    printf("%f\n", total);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    alarm(300);
    own_times_open();
    const char *shape = argv[1];
    int count = atoi(argv[2]);
    seconds = atof(argv[3]) / 1000;
    pthread_t thread;

    if (strcmp(shape, "one") == 0) {
        work_and_report();
        return 0;
    } else if (strcmp(shape, "deep") == 0) {
        descend(count);
    } else if (strcmp(shape, "threads") == 0) {
        pthread_barrier_init(&all_started, NULL, count);
        run_threads(count, &all_started);
    } else if (strcmp(shape, "pools") == 0) {
        for (int i = 0; i < count; i++)
            run_threads(4, NULL);
    } else if (strcmp(shape, "programs") == 0) {
        run_programs(argv, count);
    } else if (strcmp(shape, "server") == 0) {
        serve(count);
    } else if (strcmp(shape, "leaderless") == 0) {
        pthread_create(&thread, NULL, outlive_main, NULL);
        pthread_exit(NULL);
    } else if (strcmp(shape, "thread-exec") == 0) {
        pthread_create(&thread, NULL, exec_from_thread, argv);
        pause();
    }
    while (wait(NULL) > 0)
        continue;
    print_cpu_seconds();
    return 0;
}

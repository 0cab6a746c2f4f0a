// Threads that wait in known ways. Each wait prints "name seconds", as the thread itself timed it.
// usage: waits kinds | mixed | idle THREADS
#define _GNU_SOURCE
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "busy.h"

static int there[2], back[2];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static double wall_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static pthread_t start(void *(*function)(void *), const char *name)
{
    pthread_t thread;
    pthread_create(&thread, NULL, function, NULL);
    pthread_setname_np(thread, name);
    return thread;
}

static void report(const char *name, double start_seconds)
{
    printf("%s %f\n", name, wall_seconds() - start_seconds);
}

FRAME void *sleeper(void *unused)
{
    double start_seconds = wall_seconds();
    usleep(800000); // sleeps here
    report("sleeper", start_seconds);
    return NULL;
}

FRAME void *reader(void *unused)
{
    char byte;
    double start_seconds = wall_seconds();
    if (read(there[0], &byte, 1) == 1) // reads here
        report("reader", start_seconds);
    return NULL;
}

FRAME void *locker(void *unused)
{
    double start_seconds = wall_seconds();
    pthread_mutex_lock(&mutex); // locks here
    report("locker", start_seconds);
    return NULL;
}

FRAME void *spinner(void *unused)
{
    busy_for(0.5);
    return NULL;
}

static bool others_sleep(void)
{
    glob_t files;
    if (glob("/proc/self/task/*/stat", 0, NULL, &files))
        exit(1);
    int awake = 0;
    for (size_t i = 0; i < files.gl_pathc; i++) {
        char text[64] = "";
        int fd = open(files.gl_pathv[i], O_RDONLY);
        awake += read(fd, text, sizeof(text) - 1) > 0 && !strstr(text, ") S ");
        close(fd);
    }
    globfree(&files);
    return awake == 1;
}

static void wait_in_each_way(void)
{
    pthread_mutex_lock(&mutex);
    pthread_t threads[6] = { start(sleeper, "sleeper"), start(reader, "reader"),
                             start(locker, "locker") };
    while (!others_sleep())
        usleep(1000);
    for (int i = 3; i < 6; i++)
        threads[i] = start(spinner, "spinner");
    usleep(600000);
    if (write(there[1], "", 1) != 1)
        exit(1);
    usleep(400000);
    pthread_mutex_unlock(&mutex);
    for (size_t i = 0; i < sizeof(threads) / sizeof(*threads); i++)
        pthread_join(threads[i], NULL);
}

FRAME void *echo(void *unused)
{
    for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
        continue;
    return NULL;
}

FRAME void bounce(void)
{
    for (char byte = 0; byte < 100; byte++) {
        if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
            exit(1);
    }
}

FRAME void short_nap(void)
{
    usleep(100);
    KEEP_FRAME();
}

FRAME void long_nap(void)
{
    usleep(600);
    KEEP_FRAME();
}

// Many waits that are all shorter than a period, and of very different lengths.
static void mix_short_waits(void)
{
    void (*const steps[])(void) = { bounce, short_nap, long_nap };
    double totals[3] = { 0 };
    start(echo, "echo");
    for (double end = wall_seconds() + 6; wall_seconds() < end;) {
        for (int i = 0; i < 3; i++) {
            double start_seconds = wall_seconds();
            steps[i]();
            totals[i] += wall_seconds() - start_seconds;
        }
    }
    printf("bounce %f\nshort_nap %f\nlong_nap %f\n", totals[0], totals[1], totals[2]);
}

int main(int argc, char **argv)
{
    alarm(120);
    if (argc < 2 || pipe(there) || pipe(back))
        return 2;
    if (strcmp(argv[1], "kinds") == 0) {
        wait_in_each_way();
    } else if (strcmp(argv[1], "mixed") == 0) {
        mix_short_waits();
    } else {
        for (int i = 0; i < atoi(argv[2]); i++)
            start(reader, "reader");
        puts("ready");
        fflush(stdout);
        pause();
    }
    return 0;
}

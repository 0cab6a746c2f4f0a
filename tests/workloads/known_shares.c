// Spends known amounts of CPU time in known places.
// usage: known_shares MODE MILLISECONDS
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef HEAVY
#define HEAVY heavy
#endif

// Neither inlined nor cloned, and not left by a tail call.
#define kept __attribute__((noipa))
#define stay() __asm__ volatile("")

static long budget_ms;

static long thread_time_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

kept static void spin(long duration_ms)
{
    for (long end_ms = thread_time_ms() + duration_ms; thread_time_ms() < end_ms;) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
    }
}

kept static void HEAVY(void)
{
    spin(budget_ms * 9 / 10);
    stay();
}

kept static void light(void)
{
    spin(budget_ms / 10);
    stay();
}

kept static void *worker(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    light();
    return NULL;
}

kept static void family(char *program, char *budget)
{
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    if (fork() == 0) {
        light();
        execl(program, program, "kernel", budget, NULL);
        _exit(1);
    }
    HEAVY();
    pthread_join(thread, NULL);
    wait(NULL);
}

kept static void touch_pages(void)
{
    enum { SIZE = 1 << 20 };
    for (long end_ms = thread_time_ms() + budget_ms / 2; thread_time_ms() < end_ms;) {
        char *pages = mmap(NULL, SIZE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        for (int at = 0; at < SIZE; at += 4096)
            pages[at] = 1;
        munmap(pages, SIZE);
    }
}

kept static void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        HEAVY();
    stay();
}

kept static int compare(const void *a, const void *b)
{
    spin(1);
    return *(const char *)a - *(const char *)b;
}

kept static void sort(void)
{
    for (long end_ms = thread_time_ms() + budget_ms; thread_time_ms() < end_ms;)
        qsort((char[]){ 4, 3, 2, 1 }, 4, 1, compare);
}

// Has no frame, whatever the flags.
kept __attribute__((optimize("omit-frame-pointer"))) static void frameless(void)
{
    for (int i = 0; i < 1000000; i++)
        stay();
}

kept static void call_frameless(void)
{
    for (long end_ms = thread_time_ms() + budget_ms; thread_time_ms() < end_ms;)
        frameless();
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    budget_ms = atol(argv[2]);
    if (strcmp(argv[1], "family") == 0) {
        family(argv[0], argv[2]);
    } else if (strcmp(argv[1], "kernel") == 0) {
        touch_pages();
    } else if (strcmp(argv[1], "deep") == 0) {
        descend(300);
    } else if (strcmp(argv[1], "held") == 0) {
        raise(SIGSTOP);
        HEAVY();
        raise(SIGSTOP);
    } else if (strcmp(argv[1], "sort") == 0) {
        sort();
    } else if (strcmp(argv[1], "frameless") == 0) {
        call_frameless();
    } else {
        HEAVY();
        usleep(100000);
        light();
    }
    return 0;
}

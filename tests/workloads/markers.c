// usage: markers HOW [on]
//
// Works in two phases on each of two threads, and names the phases in marker files. HOW says what
// becomes of a file after it has been announced: "mapped", "unmapped", "unlinked" or "closed".
// With "on", the phases go on until the input ends.
#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static const char *how;
static bool goes_on;
static volatile unsigned long sink;

static long now_ns(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

static inline __attribute__((always_inline)) void work(unsigned long factor)
{
    for (long end = now_ns(CLOCK_THREAD_CPUTIME_ID) + 20000000;
         now_ns(CLOCK_THREAD_CPUTIME_ID) < end;) {
        for (int i = 0; i < 50000; i++)
            sink = sink * factor + 1;
    }
}

__attribute__((noinline)) static void load(void)
{
    work(3);
}

__attribute__((noinline)) static void solve(void)
{
    work(5);
}

static bool input_has_ended(void)
{
    return poll(&(struct pollfd){ 0, POLLIN, 0 }, 1, 0) > 0;
}

static void *run(void *is_main)
{
    char path[64];
    if (!is_main)
        pthread_setname_np(pthread_self(), "other");
    if (is_main)
        snprintf(path, sizeof(path), "marker-%d.txt", getpid());
    else
        snprintf(path, sizeof(path), "marker-%d-%d.txt", getpid(), gettid());
    int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    void *page = mmap(NULL, 4096, PROT_READ, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        exit(1);
    if (strcmp(how, "mapped") != 0)
        munmap(page, 4096);
    if (strcmp(how, "unlinked") == 0)
        unlink(path);

    if (strcmp(how, "closed") == 0) {
        close(fd);
        fd = -1;
    }

    for (int round = 0; round < 8 || (goes_on && !input_has_ended()); round++) {
        long start = now_ns(CLOCK_MONOTONIC);
        (round % 2 ? solve : load)();
        long end = now_ns(CLOCK_MONOTONIC);
        int out = fd < 0 ? open(path, O_WRONLY | O_APPEND) : dup(fd);
        dprintf(out, "%ld %ld %s %s\n", start, end, is_main ? "main" : "other",
                round % 2 ? "solve" : "load");
        close(out);
    }
    // An unlinked file can be had only for as long as its process lives.
    while (is_main && strcmp(how, "unlinked") == 0 && now_ns(CLOCK_PROCESS_CPUTIME_ID) < 600000000)
        work(7);
    return NULL;
}

int main(int argc, char **argv)
{
    alarm(200);
    how = argv[1];
    goes_on = argc > 2;
    pthread_t thread;
    pthread_create(&thread, NULL, run, NULL);
    run(&thread);
    return pthread_join(thread, NULL);
}

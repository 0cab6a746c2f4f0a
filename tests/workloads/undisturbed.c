// Checks that being traced changes nothing, and prints what it counted.
//
// usage: undisturbed MODE [ARGUMENT]
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "busy.h"

static volatile sig_atomic_t handled;

FRAME static void work(double seconds)
{
    busy_for(seconds);
}

static void count_signal(int number)
{
    handled++;
}

static void spin_briefly(void)
{
    for (int i = 0; i < 100000; i++)
        __asm__ volatile("");
}

// These calls fail with EINTR after any stop, and under a tracer also for an ignored signal.
static void wait_often(int rounds)
{
    int fd = epoll_create1(0);
    sigset_t never;
    sigemptyset(&never);
    sigaddset(&never, SIGUSR2);
    int interrupted = 0;
    for (int i = 0; i < rounds; i++) {
        struct epoll_event event;
        if (i % 20 == 0 && fork() == 0) {
            usleep(300);
            _exit(0);
        }
        spin_briefly();
        interrupted += epoll_wait(fd, &event, 1, 1) < 0;
        spin_briefly();
        interrupted +=
            sigtimedwait(&never, NULL, &(struct timespec){ 0, 1000 }) < 0 && errno == EINTR;
        waitpid(-1, NULL, WNOHANG);
    }
    printf("%d\n", interrupted);
}

// A signal that has a handler must still interrupt.
static void be_interrupted(void)
{
    sigaction(SIGALRM, &(struct sigaction){ .sa_handler = count_signal }, NULL);
    struct epoll_event event;
    ualarm(20000, 20000);
    int result = epoll_wait(epoll_create1(0), &event, 1, 30000);
    printf("%s\n", result < 0 && errno == EINTR ? "interrupted" : "not interrupted");
}

// Real-time signals queue, so each one must arrive.
static void signal_self(int count)
{
    signal(SIGRTMIN, count_signal);
    for (int i = 0; i < count; i++) {
        spin_briefly();
        sigqueue(getpid(), SIGRTMIN, (union sigval){ 0 });
    }
    printf("%d\n", (int)handled);
}

// Until standard input closes; then says how many signals were lost.
static void signal_self_until_told(void)
{
    signal(SIGRTMIN, count_signal);
    int fd = epoll_create1(0);
    struct epoll_event event = { .events = EPOLLIN };
    epoll_ctl(fd, EPOLL_CTL_ADD, 0, &event);
    alarm(300);
    int sent = 0;
    for (; epoll_wait(fd, &event, 1, 0) <= 0; sent++)
        sigqueue(getpid(), SIGRTMIN, (union sigval){ 0 });
    printf("%d\n", sent - (int)handled);
}

static void control_child(void)
{
    pid_t child = fork();
    if (!child) {
        work(60);
        _exit(0);
    }
    clockid_t clock;
    clock_getcpuclockid(child, &clock);
    int right = 0;
    for (int round = 0; round < 10; round++) {
        int stop, go;
        struct timespec before, after;
        usleep(10000);
        kill(child, SIGSTOP);
        waitpid(child, &stop, WUNTRACED);
        usleep(20000);
        clock_gettime(clock, &before);
        usleep(20000);
        clock_gettime(clock, &after);
        kill(child, SIGCONT);
        waitpid(child, &go, WCONTINUED);
        double ran =
            (double)(after.tv_sec - before.tv_sec) + (after.tv_nsec - before.tv_nsec) / 1e9;
        right += WIFSTOPPED(stop) && WSTOPSIG(stop) == SIGSTOP && WIFCONTINUED(go) && ran < 0.001;
    }
    int end;
    kill(child, SIGTERM);
    waitpid(child, &end, 0);
    printf("%d %d\n", right, WTERMSIG(end));
}

static long switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

enum { SLEEPERS = 64 };

static int sleeper_ends[2];

static void *sleep_until_told(void *tid)
{
    char byte;
    __atomic_store_n((pid_t *)tid, gettid(), __ATOMIC_RELEASE);
    return (void *)read(sleeper_ends[0], &byte, 1);
}

// How often another thread has left the CPU to wait, or -1 if it is not asleep now.
static long switches_of_sleeper(const pid_t *tid)
{
    static const char key[] = "\nvoluntary_ctxt_switches:";
    char path[64], text[8192] = "";
    snprintf(path, sizeof(path), "/proc/self/task/%d/status",
             __atomic_load_n(tid, __ATOMIC_ACQUIRE));
    int fd = open(path, O_RDONLY);
    if (fd < 0)
        return -1;
    bool is_asleep = read(fd, text, sizeof(text) - 1) > 0 && strstr(text, "\nState:\tS");
    close(fd);
    return is_asleep ? atol(strstr(text, key) + strlen(key)) : -1;
}

static long switches_once_asleep(const pid_t *tid)
{
    long count;
    while ((count = switches_of_sleeper(tid)) < 0)
        usleep(1000);
    return count;
}

// Prints how often the working thread, and the most often that a sleeping one, left the CPU during
// the work. On its way to sleep and out of it a thread is running, and may wait for locks.
static void count_pauses(void)
{
    pthread_t threads[SLEEPERS];
    pid_t tids[SLEEPERS] = { 0 };
    long asleep[SLEEPERS];
    alarm(300);
    if (pipe(sleeper_ends) < 0)
        return;
    for (int i = 0; i < SLEEPERS; i++)
        pthread_create(&threads[i], NULL, sleep_until_told, &tids[i]);
    for (int i = 0; i < SLEEPERS; i++)
        asleep[i] = switches_once_asleep(&tids[i]);
    long before = switches();
    work(0.4);
    long own = switches() - before, most = 0;
    for (int i = 0; i < SLEEPERS; i++) {
        long count = switches_once_asleep(&tids[i]) - asleep[i];
        most = count > most ? count : most;
    }
    close(sleeper_ends[1]);
    for (int i = 0; i < SLEEPERS; i++)
        pthread_join(threads[i], NULL);
    printf("%ld %ld\n", own, most);
}

// A thread that just computes gives up the CPU only for a stop, or in a page fault, which can come
// at any time where memory is reclaimed or moved. So it works in slices, until enough have had
// none.
static void count_stops(void)
{
    enum { WANTED = 125, MOST = 5000 };
    long stops = 0;
    int clean = 0;
    work(0.05);
    for (int slice = 0; slice < MOST && clean < WANTED; slice++) {
        struct rusage before, after;
        getrusage(RUSAGE_THREAD, &before);
        work(0.002);
        getrusage(RUSAGE_THREAD, &after);
        if (after.ru_minflt + after.ru_majflt > before.ru_minflt + before.ru_majflt)
            continue;
        clean++;
        stops += after.ru_nvcsw - before.ru_nvcsw;
    }
    printf("%ld\n", clean == WANTED ? stops : -1);
}

int main(int argc, char **argv)
{
    const char *mode = argv[1];
    if (!strcmp(mode, "wait"))
        wait_often(atoi(argv[2]));
    else if (!strcmp(mode, "interrupt"))
        be_interrupted();
    else if (!strcmp(mode, "stops"))
        count_stops();
    else if (!strcmp(mode, "signals"))
        signal_self(atoi(argv[2]));
    else if (!strcmp(mode, "storm"))
        signal_self_until_told();
    else if (!strcmp(mode, "control"))
        control_child();
    else if (!strcmp(mode, "pauses"))
        count_pauses();
    else if (!strcmp(mode, "identity"))
        printf("%d %s %s\n", (int)geteuid(), argv[2], getenv("WORD"));
    else
        work(0.2);
    return 0;
}

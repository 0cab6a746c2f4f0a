// frames MODE [MILLISECONDS]: works, waits or dies under a known chain, in code for any processor.
//
// `work` takes turns among the functions named in_*. `sleep` prints how long it slept. `wait` parks
// three threads, prints a line, and ends with its input. `crash` does so in a leaf instead.
// `handled` counts how its waits end while a timer's handler runs, on the thread's stack and on
// another.
#define _GNU_SOURCE
#include <alloca.h>
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

#include "../busy.h"

#define SITE __attribute__((noipa)) static

static volatile long sink;
static char other_stack[1 << 17], fiber_stack[1 << 17];

// It has no frame: its return address stays in the link register, if there is one.
SITE void leaf(long count)
{
    for (long i = 0; i < count; i++)
        sink += i;
}

SITE void middle(long count)
{
    leaf(count);
    KEEP_FRAME();
}

SITE void in_calls(void)
{
    for (int i = 0; i < 4000; i++)
        middle(2);
}

SITE void in_alloca(size_t size)
{
    char *room = alloca(size);
    room[0] = 1;
    middle(20000);
    sink += *(volatile char *)room;
}

SITE void in_large_frame(void)
{
    volatile char room[9000];
    // A perf event's copy of the stack ends at a page that has never been touched.
    for (size_t i = 0; i < sizeof(room); i += 2048)
        room[i] = 1;
    middle(20000);
    sink += room[0];
}

SITE void in_vdso(void)
{
    struct timespec now;
    for (int i = 0; i < 600; i++)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

SITE int compare(const void *a, const void *b)
{
    middle(20);
    return *(const int *)a - *(const int *)b;
}

SITE void in_qsort(void)
{
    int numbers[100];
    for (int i = 0; i < 100; i++)
        numbers[i] = i * 37 % 101;
    qsort(numbers, 100, sizeof(*numbers), compare);
    KEEP_FRAME();
}

SITE void on_signal(int number)
{
    middle(20000);
    KEEP_FRAME();
}

SITE void in_handler(int number)
{
    raise(number);
    KEEP_FRAME();
}

SITE void *in_thread(void *unused)
{
    middle(60000);
    return NULL;
}

SITE void handle(int number, void (*handler)(int), int flags)
{
    sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) }, NULL);
    sigaction(number, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
}

SITE void in_fiber(void)
{
    middle(20000);
    KEEP_FRAME();
}

SITE void run_fiber(void)
{
#ifdef __GLIBC__
    static ucontext_t back, fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){ .ss_sp = fiber_stack, .ss_size = sizeof(fiber_stack) };
    fiber.uc_link = &back;
    makecontext(&fiber, in_fiber, 0);
    swapcontext(&back, &fiber);
#endif
}

SITE void work(double seconds, int has_fibers)
{
    handle(SIGUSR1, on_signal, 0);
    handle(SIGUSR2, on_signal, SA_ONSTACK);
    // One stretch of many periods, which no timer that keeps step with the loop below can miss.
    double start = thread_seconds();
    while (thread_seconds() < start + seconds / 16)
        in_vdso();
    do {
        for (int i = 0; i < 20; i++) {
            in_calls();
            in_alloca(64 + (size_t)i * 16);
            in_large_frame();
            in_vdso();
            in_qsort();
            in_handler(i % 2 ? SIGUSR1 : SIGUSR2);
        }
        pthread_t thread;
        pthread_create(&thread, NULL, in_thread, NULL);
        pthread_join(thread, NULL);
        for (int i = 0; i < 20 * has_fibers; i++)
            run_fiber();
    } while (thread_seconds() < start + seconds);
}

static double wall_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

SITE void nap(double seconds)
{
    double start = wall_seconds();
    for (int i = 0; i < 4; i++)
        usleep((useconds_t)(seconds * 1e6 / 4));
    printf("%f\n", wall_seconds() - start);
}

SITE void *wait_in_leaf(void *unused)
{
    static int word;
    while (!word)
        syscall(SYS_futex, &word, FUTEX_WAIT, 0, NULL);
    return NULL;
}

SITE void wait_in_handler(int number)
{
    for (;;)
        sleep(100);
}

SITE void *wait_under_signal(void *unused)
{
    handle(SIGUSR1, wait_in_handler, 0);
    in_handler(SIGUSR1);
    return NULL;
}

SITE void *wait_with_alloca(void *size)
{
    volatile char *room = alloca((size_t)size);
    for (room[0] = 1; room[0];)
        sleep(100);
    return NULL;
}

SITE void park(void)
{
    void *(*waits[])(void *) = { wait_in_leaf, wait_under_signal, wait_with_alloca };
    for (int i = 0; i < 3; i++)
        pthread_create(&(pthread_t){ 0 }, NULL, waits[i], (void *)100);
    sleep(1);
    puts("ready");
    fflush(stdout);
}

SITE void store_through(long *pointer)
{
    *pointer = sink;
}

SITE void crash(void)
{
    store_through(NULL);
    KEEP_FRAME();
}

static volatile sig_atomic_t handled;

SITE void count_signal(int number)
{
    handled++;
    leaf(20000);
}

// A wait must end with EINTR, and only once a handler has run.
SITE void wait_for_signals(int rounds, int flags)
{
    int fd = epoll_create1(0), right = 0;
    sigset_t none, timer;
    sigemptyset(&none);
    sigemptyset(&timer);
    sigaddset(&timer, SIGALRM);
    sigprocmask(SIG_BLOCK, &timer, NULL);
    handle(SIGALRM, count_signal, flags);
    for (int i = 0; i < rounds; i++) {
        int before = handled;
        setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 1 + i % 400 }, NULL);
        int result = epoll_pwait(fd, &(struct epoll_event){ 0 }, 1, 3000, &none);
        right += result < 0 && errno == EINTR && handled == before + 1;
    }
    printf("%d\n", right);
}

int main(int argc, char **argv)
{
    int number = argc > 2 ? atoi(argv[2]) : 0;
    if (!strcmp(argv[1], "handled")) {
        wait_for_signals(number, 0);
        wait_for_signals(number, SA_ONSTACK);
        return 0;
    }
    alarm(300);
    if (!strcmp(argv[1], "work") || !strcmp(argv[1], "fibers")) {
        work(number / 1e3, !strcmp(argv[1], "fibers"));
    } else if (!strcmp(argv[1], "sleep")) {
        nap(number / 1e3);
    } else {
        park();
        if (!strcmp(argv[1], "crash"))
            crash();
        getchar();
    }
    return 0;
}

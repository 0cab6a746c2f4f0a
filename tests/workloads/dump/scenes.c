// Parks a scene for a dump: `scenes NAME`. It prints one line of JSON, and ends when its
// input does. An unknown name gives only the main thread.
#define _GNU_SOURCE
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// A frame of its own, whose call is no tail call.
#define FRAME __attribute__((noinline))
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

static pthread_barrier_t barrier;

static pthread_t start(const char *name, void *(*function)(void *), void *argument)
{
    pthread_t thread;
    pthread_create(&thread, NULL, function, argument);
    pthread_setname_np(thread, name);
    return thread;
}

FRAME static void stay(void)
{
    puts("{}");
    fflush(stdout);
    char byte;
    if (read(0, &byte, 1) < 0)
        exit(1);
}

FRAME static void sleep_deep(int depth)
{
    if (depth)
        sleep_deep(depth - 1);
    else
        sleep(300);
    KEEP_FRAME();
}

static int compare_slowly(const void *a, const void *b)
{
    sleep_deep(2);
    return 0;
}

static void *sort(void *unused)
{
    int numbers[] = { 1, 2 };
    qsort(numbers, 2, sizeof(*numbers), compare_slowly);
    return NULL;
}

static void on_signal(int number)
{
    sleep_deep(1);
    KEEP_FRAME();
}

static void *handle(void *unused)
{
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    return NULL;
}

// Its frame is found through rbp, which nothing that it calls saves.
FRAME static void *poll_with_alloca(void *size)
{
    struct epoll_event *events = alloca((size_t)size * sizeof(*events));
    if (epoll_wait(epoll_create1(0), events, 1, -1) < 0)
        exit(2);
    return NULL;
}

static void stacks(void)
{
    start("sort", sort, NULL);
    start("handle", handle, NULL);
    start("alloca", poll_with_alloca, (void *)(long)(getpid() % 7 + 1));
}

struct pair {
    pthread_mutex_t *first, *second;
    int has_timeout;
};

static void *take_both(void *argument)
{
    struct pair *pair = argument;
    pthread_mutex_lock(pair->first);
    pthread_barrier_wait(&barrier);
    if (pair->has_timeout)
        pthread_mutex_timedlock(pair->second, &(struct timespec){ time(NULL) + 300, 0 });
    else if (pair->second)
        pthread_mutex_lock(pair->second);
    return NULL;
}

static pthread_t start_pair(const char *name, struct pair pair)
{
    return start(name, take_both, memcpy(malloc(sizeof(pair)), &pair, sizeof(pair)));
}

static pthread_mutex_t *new_mutex(int type, int robust, int protocol)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutexattr_setrobust(&attributes, robust);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    pthread_mutex_t *mutex = malloc(sizeof(*mutex));
    pthread_mutex_init(mutex, &attributes);
    return mutex;
}

static pthread_mutex_t *plain_mutex(void)
{
    return new_mutex(PTHREAD_MUTEX_NORMAL, 0, 0);
}

// Each thread holds the mutex that it is named after, and waits for the next one.
static void ring(void)
{
    const char *names[] = { "normal", "recursive", "errorcheck", "adaptive", "robust", "inherit" };
    pthread_mutex_t *mutexes[] = {
        plain_mutex(),
        new_mutex(PTHREAD_MUTEX_RECURSIVE, 0, 0),
        new_mutex(PTHREAD_MUTEX_ERRORCHECK, 0, 0),
        new_mutex(PTHREAD_MUTEX_ADAPTIVE_NP, 0, 0),
        new_mutex(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST, 0),
        new_mutex(PTHREAD_MUTEX_NORMAL, 0, PTHREAD_PRIO_INHERIT),
    };
    pthread_barrier_init(&barrier, NULL, 6);
    for (int i = 0; i < 6; i++)
        start_pair(names[i], (struct pair){ mutexes[i], mutexes[(i + 1) % 6], 0 });
}

static void *read_lock(void *lock)
{
    pthread_rwlock_rdlock(lock);
    return NULL;
}

static void *write_lock(void *lock)
{
    pthread_rwlock_wrlock(lock);
    return NULL;
}

static void *join(void *thread)
{
    pthread_join((pthread_t)thread, NULL);
    return NULL;
}

// A futex that has all the looks of a mutex that the main thread holds.
static void *decoy(void *unused)
{
    static int words[10] = { 2, 0, 0, 1 };
    words[2] = getpid();
    syscall(SYS_futex, words, FUTEX_WAIT_PRIVATE, 2, NULL);
    return NULL;
}

static void *await_condition(void *unused)
{
    static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    pthread_mutex_t *mutex = plain_mutex();
    pthread_mutex_lock(mutex);
    pthread_cond_wait(&condition, mutex);
    return NULL;
}

static void waits(void)
{
    pthread_mutex_t *own = plain_mutex(), *a = plain_mutex(), *b = plain_mutex();
    pthread_mutex_t *abandoned = plain_mutex();
    pthread_barrier_init(&barrier, NULL, 5);
    pthread_t stuck = start_pair("itself", (struct pair){ own, own, 0 });
    start_pair("timed", (struct pair){ a, b, 1 });
    start_pair("untimed", (struct pair){ b, a, 0 });
    start_pair("orphan", (struct pair){ plain_mutex(), abandoned, 0 });
    pthread_join(start_pair("ended", (struct pair){ abandoned, NULL, 0 }), NULL);

    static pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER;
    static pthread_rwlock_t being_read = PTHREAD_RWLOCK_INITIALIZER;
    pthread_rwlock_wrlock(&written);
    pthread_rwlock_rdlock(&being_read);
    start("reader", read_lock, &written);
    start("writer", write_lock, &written);
    start("after readers", write_lock, &being_read);
    start("joiner", join, (void *)stuck);
    start("decoy", decoy, NULL);
    start("condition", await_condition, NULL);
}

static void *contend(void *mutex)
{
    for (volatile int work;;) {
        pthread_mutex_lock(mutex);
        for (work = 0; work < 20000; work++)
            continue;
        pthread_mutex_unlock(mutex);
    }
    return NULL;
}

// Much waiting, and never a deadlock.
static void contention(void)
{
    pthread_mutex_t *mutex = plain_mutex();
    for (int i = 0; i < 4; i++)
        start("contend", contend, mutex);
}

static atomic_int signals_taken;

static void count_signal(int number)
{
    signals_taken++;
}

FRAME static void *signal_itself(void *unused)
{
    for (int sent = 1;; sent++) {
        raise(SIGRTMIN);
        if (signals_taken != sent)
            exit(3);
    }
}

FRAME static void *write_much(void *size)
{
    int ends[2];
    char *bytes = memset(alloca((size_t)size), 0, (size_t)size);
    if (pipe(ends) == 0 && write(ends[1], bytes, (size_t)size))
        exit(4);
    return NULL;
}

static void *await_signal(void *unused)
{
    sigset_t none;
    sigemptyset(&none);
    sigtimedwait(&none, NULL, &(struct timespec){ 300, 0 });
    exit(5);
}

// It exits with a status above 0 if a signal is lost, or if a system call returns.
static void delicate(void)
{
    signal(SIGRTMIN, count_signal);
    start("signals", signal_itself, NULL);
    start("epoll", poll_with_alloca, (void *)(long)(getpid() % 7 + 1));
    start("write", write_much, (void *)(long)((1 << 20) + getpid() % 7));
    start("sigtimedwait", await_signal, NULL);
}

// Until its child ends, the parent of a vfork is in uninterruptible sleep.
FRAME static void *await_vfork(void *unused)
{
    char byte;
    if (vfork() == 0)                               // NOLINT
        _exit((int)syscall(SYS_read, 0, &byte, 1)); // NOLINT
    return NULL;
}

static void uninterruptible(void)
{
    start("vfork", await_vfork, NULL);
}

static void undumpable(void)
{
    prctl(PR_SET_DUMPABLE, 0);
}

static void *outlive(void *unused)
{
    stay();
    exit(0);
}

static void main_exits(void)
{
    start("survivor", outlive, NULL);
    pthread_exit(NULL);
}

static int *volatile bad_address = (int *)0x1234;
static void (*volatile bad_function)(void);

FRAME static void fault(long by_call)
{
    if (by_call)
        bad_function();
    else
        *bad_address = 1;
    KEEP_FRAME();
}

static void *crash(void *by_call)
{
    fault((long)by_call);
    return NULL;
}

static void bad_write(void)
{
    pthread_join(start("crash", crash, NULL), NULL);
}

static void bad_call(void)
{
    pthread_join(start("crash", crash, (void *)1), NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*set_up)(void);
    } scenes[] = {
        { "stacks", stacks },         { "ring", ring },
        { "waits", waits },           { "contention", contention },
        { "delicate", delicate },     { "uninterruptible", uninterruptible },
        { "undumpable", undumpable }, { "main_exits", main_exits },
        { "bad_write", bad_write },   { "bad_call", bad_call },
    };
    alarm(300);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); // For machines with Yama.
    for (size_t i = 0; argc > 1 && i < sizeof(scenes) / sizeof(*scenes); i++) {
        if (strcmp(argv[1], scenes[i].name) == 0)
            scenes[i].set_up();
    }
    stay();
    return 0;
}

// Causes events whose numbers are known, each kind in a function of its own. It prints what the
// kernel has counted meanwhile, as a line of "name value" for each.
//
//     events MODE...    with the modes of main(), which run in turn
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "busy.h"

#define frame __attribute__((noinline, noipa))
#define stay() __asm__ volatile("" ::: "memory") // No tail call.

enum { PAGE = 4096, MIB = 1 << 20 };

static volatile long sink;

frame long query(long key)
{
    return key * 3 + sink;
}

static struct rusage usage(void)
{
    struct rusage now;
    getrusage(RUSAGE_THREAD, &now);
    return now;
}

static char *fresh(size_t size, int advice)
{
    char *start =
        mmap(NULL, size + 2 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    start += -(size_t)start % (2 * MIB);
    madvise(start, size, advice);
    return start;
}

frame static void write_pages(char *start, size_t size)
{
    for (size_t at = 0; at < size; at += PAGE)
        ((volatile char *)start)[at] = 1;
}

frame static void read_pages(const char *start, size_t size)
{
    for (size_t at = 0; at < size; at += PAGE)
        sink += ((const volatile char *)start)[at];
}

frame static void fault(size_t pages)
{
    char *start = fresh(pages * PAGE, MADV_NOHUGEPAGE);
    long before = usage().ru_minflt;
    write_pages(start, pages * PAGE);
    printf("faults %ld\n", usage().ru_minflt - before);
}

frame static void nap(int count)
{
    for (int i = 0; i < count; i++)
        usleep(200);
    stay();
}

static long switches(void)
{
    struct rusage now = usage();
    return now.ru_nvcsw + now.ru_nivcsw;
}

frame static void rest(void)
{
    long before = switches();
    nap(100);
    printf("switches %ld\n", switches() - before);
}

frame static void ask(int count)
{
    for (int i = 0; i < count; i++) {
        sink += query(i) & 1;
        syscall(SYS_getppid);
    }
}

frame static void first(void)
{
    ask(100);
    stay();
}

frame static void *in_thread(void *count)
{
    ask((int)(long)count);
    stay();
    return NULL;
}

frame static void in_child(void)
{
    ask(30);
    stay();
}

// A child and its own children take turns on one CPU, which is when the kernel swaps their events.
frame static void start_others(const char *program, useconds_t pause_us)
{
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, in_thread, (void *)50);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    fflush(stdout);
    if (fork()) {
        wait(NULL);
        return;
    }
    usleep(pause_us);
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
    for (int i = 0; i < 5; i++) {
        if (!fork()) {
            in_child();
            _exit(0);
        }
        wait(NULL);
    }
    execl(program, program, "again", NULL);
    _exit(1);
}

frame static void after_exec(void)
{
    ask(70);
    stay();
}

frame static void crowd(void)
{
    pthread_t threads[24];
    for (int i = 0; i < 24; i++)
        pthread_create(&threads[i], NULL, in_thread, (void *)1500);
    for (int i = 0; i < 24; i++)
        pthread_join(threads[i], NULL);
}

frame static void common(void)
{
    ask(3);
    stay();
}

frame static void rare(void)
{
    ask(1);
    stay();
}

// With a fixed stride of any power of two, samples would meet only one of them.
frame static void in_step(void)
{
    for (int i = 0; i < 25000; i++) {
        common();
        rare();
    }
}

// From the page tables, since the kernel's running counts are not exact.
static long resident_bytes(void)
{
    static char text[4096];
    int fd = open("/proc/self/smaps_rollup", O_RDONLY);
    ssize_t size = read(fd, text, sizeof(text) - 1);
    close(fd);
    return size > 0 ? atol(strstr(text, "Rss:") + 4) * 1024 : 0;
}

#define GROWER(name, ...)                                  \
    frame static void name(int fd, size_t size)            \
    {                                                      \
        long before = resident_bytes();                    \
        __VA_ARGS__;                                       \
        printf(#name " %ld\n", resident_bytes() - before); \
    }

static char *kept;

GROWER(small_pages, write_pages(kept = fresh(size, MADV_NOHUGEPAGE), size))
GROWER(same_pages, write_pages(kept, size))
GROWER(huge_pages, write_pages(fresh(size, MADV_HUGEPAGE), size))
GROWER(zero_pages, read_pages(fresh(size, MADV_NOHUGEPAGE), size))
GROWER(file_pages,
       read_pages(mmap(fresh(size, MADV_NORMAL), size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0),
                  size))
GROWER(shared_pages,
       write_pages(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0),
                   size))
GROWER(populated, mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0))
GROWER(read_into, sink += pread(fd, fresh(size, MADV_NOHUGEPAGE), size, 0))

frame static void grow(void)
{
    size_t size = 32 * MIB;
    int fd = memfd_create("pages", 0);
    if (fallocate(fd, 0, 0, (off_t)size) < 0)
        exit(1);
    static char block[PAGE];
    for (size_t at = 0; at < size; at += PAGE)
        sink += write(fd, block, PAGE);
    void (*const growers[])(int, size_t) = { small_pages, same_pages,   huge_pages, zero_pages,
                                             file_pages,  shared_pages, populated,  read_into };
    for (size_t i = 0; i < sizeof(growers) / sizeof(*growers); i++)
        growers[i](fd, size);
}

int main(int argc, char **argv)
{
    alarm(100);
    for (char **mode = argv + 1; *mode; mode++) {
        if (!strcmp(*mode, "wait"))
            sink += puts("ready") + fflush(stdout) + getchar();
        else if (!strcmp(*mode, "fault"))
            fault(2000);
        else if (!strcmp(*mode, "rest"))
            rest();
        else if (!strcmp(*mode, "ask"))
            first();
        else if (!strcmp(*mode, "family"))
            start_others(argv[0], 0);
        else if (!strcmp(*mode,
                         "slow-family")) // Before Linux 6.12 the recorder must see the child.
            start_others(argv[0], 500000);
        else if (!strcmp(*mode, "again"))
            after_exec();
        else if (!strcmp(*mode, "crowd"))
            crowd();
        else if (!strcmp(*mode, "step"))
            in_step();
        else if (!strcmp(*mode, "grow"))
            grow();
        else if (!strcmp(*mode, "spin"))
            busy_for(0.2);
        fflush(stdout);
    }
    return 0;
}

// Prints the nanoseconds that one page fault, system call or call takes: faults fault|syscall|call
#define _GNU_SOURCE
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 4096, PAGES = 1 << 14, ROUNDS = 8 };

static double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
}

__attribute__((noinline, noipa)) void query(volatile char *place)
{
    *place = 1;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    char kind = argv[1][0];
    char *block = mmap(NULL, PAGES * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(block, PAGES * PAGE, MADV_NOHUGEPAGE);
    double start_ns = now_ns();
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t page = 0; page < PAGES; page++) {
            if (kind == 's')
                syscall(SYS_getppid);
            else
                query(block + (kind == 'f' ? page * PAGE : 0));
        }
        madvise(block, PAGES * PAGE, MADV_DONTNEED);
    }
    printf("%f\n", (now_ns() - start_ns) / ROUNDS / PAGES);
    return 0;
}

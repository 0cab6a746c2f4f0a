// stubs plt|vdso: spends much of its time in a PLT stub, or in the vDSO.
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { PAGE_BYTES = 4096 };

extern void _init(void); // It shares its page with the stubs.

// A stub is one jump, at which some processors never take an interrupt. A page fault there is time
// in the stub on all of them.
__attribute__((aligned(PAGE_BYTES), noinline)) static long fault_in_stub(long number)
{
    int (*volatile advise)(void *, size_t, int) = madvise;
    advise((void *)((unsigned long)_init & -(unsigned long)PAGE_BYTES), PAGE_BYTES, MADV_DONTNEED);
    return labs(number) + 1;
}

int main(int argc, char **argv)
{
    // With its address taken, a function's stub goes to .plt.got.
    int (*volatile taken)(const char *) = atoi;
    volatile long sum = 0;
    struct timespec now;
    int in_vdso = strcmp(argv[1], "vdso") == 0;
    while (clock() < CLOCKS_PER_SEC / 2) {
        for (int i = 0; i < 10000; i++) {
            if (in_vdso)
                clock_gettime(CLOCK_MONOTONIC, &now);
            else
                sum += fault_in_stub(i);
        }
    }
    return taken("0") + atoi("0");
}

// stubs plt|vdso: spends much of its time in a PLT stub, or in the vDSO.
#include <stdlib.h>
#include <string.h>
#include <time.h>

int main(int argc, char **argv)
{
    // With its address taken, a function's stub goes to .plt.got.
    int (*volatile taken)(const char *) = atoi;
    struct timespec now;
    while (clock() < CLOCKS_PER_SEC / 2) {
        for (int i = 0; i < 100000; i++) {
            if (strcmp(argv[1], "vdso") == 0)
                clock_gettime(CLOCK_MONOTONIC, &now);
            else
                labs(labs(labs(labs(i))));
        }
    }
    return taken("0") + atoi("0");
}

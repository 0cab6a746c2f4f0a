// Each line that says KEPT is in a function that runs, and each that says HIDDEN is not.
#include <time.h>

static const char *volatile token = "HIDDEN constant {";
#define OPEN "HIDDEN macro" /* { */

__attribute__((noinline)) void idle(void)
{
    token = "HIDDEN in a function that is never called";
}

static inline __attribute__((always_inline)) long step(long sum, volatile long *source)
{
    for (int i = 0; i < 1000; i++) // KEPT, inlined
        sum += *source ^ i;
    return sum;
}
static const char *volatile between = "HIDDEN between";

__attribute__((noinline)) static long work(volatile long *source)
{
    long sum = '}'; // KEPT }
#ifdef NEVER
    if (!token) {
#else
    if (!between) {
#endif
        token = "KEPT though it does not run }";
    }
    while (clock() < CLOCKS_PER_SEC / 5) {
        for (int i = 0; i < 100; i++)
            sum = step(sum, source);
    }
    return sum; // KEPT last
}

const char *volatile after = "HIDDEN after";

int main(void)
{
    volatile long source = 1;
    source = work(&source); // KEPT caller
    return 0;
}

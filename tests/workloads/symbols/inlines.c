// Spends its time in mix(), which is inlined into stir(), which is inlined into the local churn().
#include <stdlib.h>
#include <time.h>

static volatile unsigned sink;

static inline __attribute__((always_inline)) void mix(unsigned rounds)
{
    while (rounds--)
        sink = sink * 31 + rounds; // LINE: mix
}

static inline __attribute__((always_inline)) void stir(unsigned rounds)
{
    mix(rounds); // LINE: stir
    sink++;
}

// Exported, and placed just before churn(), whose samples it must never get.
__attribute__((noinline)) void neighbour(void)
{
    sink = 0;
}

static __attribute__((noinline)) void churn(unsigned rounds)
{
    stir(rounds); // LINE: churn
    sink++;
}

int main(int argc, char **argv)
{
    neighbour();
    while (clock() < CLOCKS_PER_SEC / 4)
        churn(1000000 + (unsigned)argc); // LINE: main
    return EXIT_SUCCESS;
}

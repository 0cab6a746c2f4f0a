// A loop with a slow instruction, two levels of inlining, a call, and a part that gcc splits off.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline unsigned mix(unsigned x)
{
    return (x ^ x >> 13) * 0x9e3779b1U;
}

static inline unsigned step(unsigned x, unsigned divisor)
{
    return mix(x) / divisor + 7;
}

__attribute__((noinline, cold)) static void complain(unsigned sum)
{
    fprintf(stderr, "%u\n", sum);
}

__attribute__((noinline, noclone)) unsigned work(unsigned turns, unsigned divisor)
{
    unsigned sum = 1;
    for (unsigned turn = 0; turn < turns; turn++) {
        sum += step(sum + turn, divisor);
        if (sum % 1000 == 0)
            srand(sum % 2 + (unsigned)rand() * (divisor > 100));
        if (divisor > turns)
            complain(sum);
    }
    return sum;
}

int main(int argc, char **argv)
{
    unsigned sum = 0;
    while (clock() < CLOCKS_PER_SEC * 3 / 10)
        sum += work(1000000, (unsigned)argc + 2);
    return sum == 1;
}

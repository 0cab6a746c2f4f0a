// Spends three times as long on one line as on another, for half a second.
#include <time.h>

static volatile double sink;

static inline __attribute__((always_inline)) void step(int i)
{
    sink += i / 3.0;
}

static __attribute__((noipa)) void repeat(int count)
{
    for (int i = 0; i < count; i++)
        step(i);
}

static __attribute__((noipa)) void both(void)
{
    repeat(100000);
    repeat(300000);
    sink++;
}

int main(void)
{
    while (clock() < CLOCKS_PER_SEC / 2)
        both();
}

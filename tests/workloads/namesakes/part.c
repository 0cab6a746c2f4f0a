// Compiled several times, with other values of ENTRY and MS.
#include "spin.h"

void ENTRY(void);

static __attribute__((noinline)) void helper(void)
{
    SPIN(MS);
}

void ENTRY(void)
{
    helper();
    __asm__ volatile("");
}

// Runs the kernels of kernels.S in turn.
#include "odd_code.h"

extern void (*const kernels[])(void);

static FRAME void run_kernels(void)
{
    for (int i = 0; kernels[i]; i++)
        kernels[i]();
}

int main(void)
{
    while (goes_on())
        run_kernels();
    return 0;
}

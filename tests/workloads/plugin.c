// With -DNAME and -DFRAME_BYTES, a plugin. Without, the host: plugin TURNS LIBRARY...
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "busy.h"

#ifdef NAME

static FRAME void NAME(void)
{
    volatile char locals[FRAME_BYTES];
    locals[0] = 0;
    busy_for(0.05);
}

void run(void)
{
    NAME();
    KEEP_FRAME();
}

#else

FRAME void run_first(void (*run)(void))
{
    run();
    KEEP_FRAME();
}

FRAME void run_second(void (*run)(void))
{
    run();
    __asm__ volatile("nop");
}

int main(int argc, char **argv)
{
    for (int turn = 0; turn < atoi(argv[1]); turn++) {
        void *library = dlopen(argv[2 + turn % 2], RTLD_NOW);
        void (*run)(void) = (void (*)(void))dlsym(library, "run");
        printf("%lx\n", (unsigned long)run >> 12);
        (turn % 2 ? run_second : run_first)(run);
        dlclose(library);
    }
    return 0;
}

#endif

// Works for a moment beyond one of stackline's limits.
// usage: past_limits [mappings]
#include <string.h>
#include <sys/mman.h>

#include "busy.h"

#ifndef WORK
#define WORK work
#endif

FRAME void WORK(void)
{
    busy_for(0.1);
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "mappings") == 0) {
        for (int i = 0; i < 3000; i++) {
            char *pages = mmap(0, 8192, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            mprotect(pages, 4096, PROT_NONE); // Keeps it apart from its neighbour.
        }
    }
    WORK();
    KEEP_FRAME();
}

// Works for a moment beyond one of stackline's limits.
// usage: past_limits [mappings]
#include <string.h>
#include <sys/mman.h>

#include "busy.h"

#ifdef MANY_RULES
// Never called. Each instruction has a rule of its own, and they come before those of the others.
__asm__(".text\n"
        ".cfi_startproc\n"
        ".rept 17000\n"
        "nop\n"
        ".cfi_adjust_cfa_offset 8\n"
        ".endr\n"
        ".cfi_endproc\n");
#endif

#ifndef WORK
#define WORK work
#endif

FRAME void WORK(void)
{
    volatile char frame[200000]; // Of a size that no rule so far has.
    frame[0] = 0;
    busy_for(0.1 + frame[0]);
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

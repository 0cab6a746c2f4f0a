// A program whose code has 13,000 different unwind rules, from the frame size FIRST on.
#include "busy.h"

#define TEXT(value) #value
#define NUMBER(value) TEXT(value)

__asm__(".text\n.balign 65536\n.cfi_startproc\n"
        ".set size, " NUMBER(
            FIRST) "\n"
                   ".rept 13000\nnop\n.cfi_def_cfa_offset size\n.set size, size + 8\n.endr\n"
                   ".cfi_endproc\n");

// Its own rule comes after all those.
FRAME void work(void)
{
    volatile char frame[FIRST + 13001 * 8];
    frame[0] = 0;
    busy_for(0.15);
    (void)frame[0];
}

int main(void)
{
    work();
    KEEP_FRAME();
    return 0;
}

// Works in twelve blocks of code that have 60,000 different unwind rules each, which is more than
// the kernel's tables hold.
#include "busy.h"

__asm__(".text\n"
        ".set size, 16\n"
        ".macro block number\n"
        ".balign 65536\n"
        ".type spin\\number, @function\n"
        "spin\\number: .cfi_startproc\n"
        "jmp 1f\n"
        ".rept 60000\n"
        "nop\n"
        ".cfi_def_cfa_offset size\n"
        ".set size, size + 8\n"
        ".endr\n"
        "int3\n"
        ".cfi_def_cfa_offset 8\n"
        "1: sub $(8 + 16 * \\number), %rsp\n"
        ".cfi_adjust_cfa_offset 8 + 16 * \\number\n"
        "2: dec %rdi\n"
        "jnz 2b\n"
        "add $(8 + 16 * \\number), %rsp\n"
        ".cfi_def_cfa_offset 8\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size spin\\number, . - spin\\number\n"
        ".endm\n"
        ".irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11\n"
        "block \\number\n"
        ".endr\n");

void spin0(long rounds);

int main(void)
{
    for (long turn = 0; thread_seconds() < 0.5; turn++)
        ((void (*)(long))((char *)spin0 + turn % 12 * 65536))(300000);
    return 0;
}

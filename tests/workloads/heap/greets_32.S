// Needs the 32-bit loader, but no library.
    .globl _start
_start:
    mov $4, %eax // write
    mov $1, %ebx
    mov $text, %ecx
    mov $6, %edx
    int $0x80
    mov $1, %eax // exit
    xor %ebx, %ebx
    int $0x80
text:
    .ascii "hello\n"
    .section .note.GNU-stack, "", @progbits

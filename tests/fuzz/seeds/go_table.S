// One function and its .gopclntab, as Go 1.GO writes it. A real one would be a thousand times larger.
    .text
function:
    sub $24, %rsp
    .fill 40, 1, 0x90
    add $24, %rsp
    ret
function_end:

    .section .gopclntab, "aw"
table:
    .long 0xfffffff0 + (GO >= 20), 0x08010000
    .quad 1, 1, 0
    .quad names - table, units - table, files - table, steps - table, functions - table
names:
    .asciz "", "main.outer"
inner_name:
    .asciz "main.inner"
units:
    .long 0
files:
    .asciz "/src/main.go"
steps: // Each is a change of the value, in zigzag form, and the size of the code that it holds for.
    .byte 0
depths:
    .byte 2, 4, 48, 44, 47, 1, 0
file_steps:
    .byte 2, 49, 0
lines:
    .byte 20, 8, 10, 30, 9, 11, 0
inline_steps:
    .byte 0, 8, 2, 30, 1, 11, 0
functions:
    .long 0, record - functions, function_end - function
record:
    .long 0, 1, 0, 0, depths - steps, file_steps - steps, lines - steps, 3, 0
#if GO >= 20
    .long 9
#endif
    .byte 0, 0, 0, 4
    .long 0, 0, inline_steps - steps
    .long -1, -1, -1, 0

    .data
inline_tree:
#if GO >= 20
    .long 0, inner_name - names, 4, 13
#else
    .long 0, 0, 0, inner_name - names, 4
#endif
    .balign 8
    .quad table, names // The runtime's moduledata.
    .fill 20, 8, 0
    .quad function
    .fill 15, 8, 0
    .quad inline_tree

    .section .note.GNU-stack, "", @progbits

// The habits of hand-written SIMD code, without unwind data or symbols. run_kernels() calls each
// kernel through a pointer, and each spins for a while.
#define SPIN mov $200000, %ecx; 9: SIMD; dec %ecx; jnz 9b
#define SIMD .rept 12; paddw %xmm1, %xmm0; .endr
#define FUNCTION(name) .p2align 4; .L##name:

    .text
FUNCTION(helper)
    SPIN
    ret

FUNCTION(framed_helper)
    sub $24, %rsp
    SPIN
    add $24, %rsp
    ret

// As libjpeg-turbo.
FUNCTION(link_under_fp)
    push %rbp
    mov %rsp, %rax
    sub $4, %rsp
    and $-32, %rsp
    mov %rax, (%rsp)
    mov %rsp, %rbp
    lea -256(%rbp), %rsp
    push %rbx
    xor %eax, %eax
    xor %ebx, %ebx
    SPIN
    pop %rbx
    mov %rbp, %rsp
    pop %rsp
    pop %rbp
    ret

// The rest as x86inc.asm, which x264, FFmpeg and dav1d use.
FUNCTION(link_in_frame)
    mov %rsp, %rax
    and $-64, %rsp
    sub $192, %rsp
    mov %rax, 128(%rsp)
    xor %eax, %eax
    SPIN
    call .Lframed_helper
    mov 128(%rsp), %rsp
    ret

FUNCTION(link_in_scratch_register)
    mov %rsp, %r10
    and $-64, %rsp
    sub $128, %rsp
    call .Lhelper
    mov %r10, %rsp
    ret

FUNCTION(link_in_kept_register)
    push %r12
    mov %rsp, %r12
    and $-64, %rsp
    call .Lhelper
    mov %r12, %rsp
    pop %r12
    ret

FUNCTION(unaligned_call)
    call .Lhelper
    SIMD
    ret

FUNCTION(two_passes)
    lea .Lsecond_pass(%rip), %r8
    SPIN
    jmp *%r8
.Lsecond_pass:
    call .Lhelper
    ret

// As OpenSSL's bn_gather5, whose unwind data says that it has no frame.
FUNCTION(belies_its_entry)
    .cfi_startproc
    lea (%rsp), %r10
    sub $0x108, %rsp
    and $-16, %rsp
    SPIN
    lea (%r10), %rsp
    ret
    .cfi_endproc

    .section .data.rel.ro, "aw"
    .globl kernels
kernels:
    .quad .Llink_under_fp, .Llink_in_frame, .Llink_in_scratch_register, .Llink_in_kept_register
    .quad .Lunaligned_call, .Lbelies_its_entry, .Ltwo_passes, 0

    .section .note.GNU-stack, "", @progbits

// All that the library knows of a processor.
#pragma once

#include <sys/syscall.h>

#include "heap/layout.h"

#ifdef __x86_64__

#define HEAP_ELF_MACHINE EM_X86_64
#define HEAP_RELOCATION_IS_ADDRESS(type) \
    ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT || (type) == R_X86_64_64)
#define HEAP_VDSO_CLOCK "__vdso_clock_gettime"

enum { HEAP_PAGE_BYTES = 4096 };

static inline long heap_system_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

// They describe the caller's frame, for as long as it does not return.
__attribute__((always_inline)) static inline void heap_save_registers(struct heap_request *out)
{
    __asm__ volatile("mov %%rbx, 3*8(%2); mov %%rbp, 6*8(%2); mov %%rsp, 7*8(%2);"
                     "mov %%r12, 12*8(%2); mov %%r13, 13*8(%2);"
                     "mov %%r14, 14*8(%2); mov %%r15, 15*8(%2);"
                     "mov %%fs:0, %1; 1: lea 1b(%%rip), %0"
                     : "=&a"(out->pc), "=&d"(out->thread_pointer)
                     : "c"(out->registers)
                     : "memory");
}

#else
#error "See docs/adding-a-processor.md"
#endif

// A system call that leaves errno alone, is no cancellation point, and that no other library
// intercepts. It returns -errno.
#define raw_call(name, ...) RAW_CALL_(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define RAW_CALL_(number, a, b, c, d, e, f, ...) \
    heap_system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

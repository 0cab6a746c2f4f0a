// All that the library knows of a processor.
#pragma once

#include <sys/auxv.h>
#include <sys/syscall.h>

#include "heap/layout.h"

#ifdef __x86_64__

#define HEAP_ELF_MACHINE EM_X86_64
#define HEAP_RELOCATION_IS_ADDRESS(type) \
    ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT || (type) == R_X86_64_64)
#define HEAP_VDSO_CLOCK "__vdso_clock_gettime"

enum { HEAP_PAGE_BYTES_MAX = 4096 };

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

#elif defined(__aarch64__)

#define HEAP_ELF_MACHINE EM_AARCH64
#define HEAP_RELOCATION_IS_ADDRESS(type) \
    ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT || (type) == R_AARCH64_ABS64)
#define HEAP_VDSO_CLOCK "__kernel_clock_gettime"

enum { HEAP_PAGE_BYTES_MAX = 64 << 10 };

static inline long heap_system_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
    register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e;
    register long x5 __asm__("x5") = f;
    __asm__ volatile("svc #0"
                     : "+r"(x0)
                     : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                     : "memory");
    return x0;
}

// With x30 overwritten, the caller has saved its return address.
__attribute__((always_inline)) static inline void heap_save_registers(struct heap_request *out)
{
    __asm__ volatile("stp x19, x20, [%2, #19*8]; stp x21, x22, [%2, #21*8];"
                     "stp x23, x24, [%2, #23*8]; stp x25, x26, [%2, #25*8];"
                     "stp x27, x28, [%2, #27*8]; mov %0, sp; str x29, [%2, #29*8];"
                     "str %0, [%2, #31*8]; mrs %1, tpidr_el0; 1: adr %0, 1b"
                     : "=&r"(out->pc), "=&r"(out->thread_pointer)
                     : "r"(out->registers)
                     : "x30", "memory");
}

#else
#error "See docs/adding-a-processor.md"
#endif

static inline uint64_t heap_page_bytes(void)
{
    return HEAP_PAGE_BYTES_MAX == 4096 ? HEAP_PAGE_BYTES_MAX : getauxval(AT_PAGESZ);
}

// A system call that leaves errno alone, is no cancellation point, and that no other library
// intercepts. It returns -errno.
#define raw_call(name, ...) RAW_CALL_(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define RAW_CALL_(number, a, b, c, d, e, f, ...) \
    heap_system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

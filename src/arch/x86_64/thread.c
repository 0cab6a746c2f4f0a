#include "arch/thread.h"

#include <asm/perf_regs.h>
#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/types.h>
#include <sys/user.h>

#include "arch/x86_64/saved_registers.h"

enum { CODE_SEGMENT_32_BIT = 0x23 };

// The kernel's own result for "start again, unless a signal handler runs first: then EINTR".
enum { RESTART_UNLESS_HANDLED = 514, RESTART_FIRST = 512, RESTART_LAST = 516 };

union stored_registers {
    struct user_regs_struct all;
    struct saved_registers saved;
};

static void unpack(const union stored_registers *stored, struct thread_registers *out)
{
    saved_registers_unpack(&stored->saved, &out->registers);
    out->thread_register = stored->all.fs_base;
    out->system_call = stored->saved.system_call < 0 ? -1 : stored->saved.system_call;
    u64 error = -stored->saved.ax;
    out->is_blocked = out->system_call >= 0 &&
                      (error == EINTR || (error >= RESTART_FIRST && error <= RESTART_LAST));
    out->is_32_bit = stored->saved.cs == CODE_SEGMENT_32_BIT;
}

struct named_register registers_named(const struct registers *registers, u32 index)
{
    static const u8 order[REGISTER_COUNT] = { X86_ax,  X86_bx,  X86_cx,  X86_dx, X86_si,  X86_di,
                                              X86_bp,  X86_sp,  X86_r8,  X86_r9, X86_r10, X86_r11,
                                              X86_r12, X86_r13, X86_r14, X86_r15 };
    static const char *const names[NAMED_REGISTER_COUNT] = {
        "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp", "r8",
        "r9",  "r10", "r11", "r12", "r13", "r14", "r15", "rip",
    };
    return (struct named_register){ names[index], index == REGISTER_COUNT
                                                      ? registers->pc
                                                      : registers->general[order[index]] };
}

bool thread_registers_read(u32 tid, struct thread_registers *out)
{
    // Unlike PTRACE_GETREGSET, this gives the same layout for a 32-bit thread.
    union stored_registers stored;
    if (ptrace(PTRACE_GETREGS, (pid_t)tid, NULL, &stored) < 0)
        return false;
    unpack(&stored, out);
    return true;
}

bool thread_restart_system_call(u32 tid, const struct thread_registers *registers)
{
    return ptrace(PTRACE_POKEUSER, (pid_t)tid, offsetof(struct user_regs_struct, rax),
                  (long)-RESTART_UNLESS_HANDLED) == 0;
}

void thread_registers_add_set(struct thread_registers *out, u32 type, struct bytes set)
{
    union stored_registers stored;
    if (type != NT_PRSTATUS || set.size != sizeof(stored))
        return;
    memcpy(&stored, set.data, sizeof(stored));
    unpack(&stored, out);
}

void thread_registers_add_code(struct thread_registers *out, u64 code)
{
}

u64 perf_registers_mask(void)
{
#define BIT(dwarf, name, perf, signal, encoding) | 1ULL << (perf)
    return 1ULL << PERF_REG_X86_IP EACH_REGISTER(BIT);
#undef BIT
}

u32 perf_registers_read(struct cursor *in, u64 mask, struct registers *out)
{
    u64 values[PERF_REG_X86_64_MAX];
    for (size_t i = 0; i < array_count(values); i++)
        values[i] = mask >> i & 1 ? cursor_u64(in) : 0;

    u32 known = 0;
#define TAKE(dwarf, name, perf, signal, encoding) \
    out->general[dwarf] = values[perf];           \
    known |= (u32)(mask >> (perf)) % 2 << (dwarf);
    EACH_REGISTER(TAKE)
#undef TAKE
    out->pc = values[PERF_REG_X86_IP];
    return mask >> PERF_REG_X86_IP & 1 ? known : 0;
}

// The kernel puts this in place of the result on its way in.
bool perf_registers_in_system_call(const struct registers *registers)
{
    return (s64)registers->general[REGISTER_RESULT] == -ENOSYS;
}

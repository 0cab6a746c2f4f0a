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
enum { RESTART_UNLESS_HANDLED = 514 };

union stored_registers {
    struct user_regs_struct all;
    struct saved_registers saved;
};

static void unpack(const union stored_registers *stored, struct thread_registers *out)
{
    saved_registers_unpack(&stored->saved, &out->registers);
    out->thread_pointer = stored->all.fs_base;
    out->system_call = stored->saved.system_call < 0 ? -1 : stored->saved.system_call;
    out->is_32_bit = stored->saved.cs == CODE_SEGMENT_32_BIT;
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

bool thread_restart_system_call(u32 tid)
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

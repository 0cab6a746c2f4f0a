#include "arch/thread.h"

#include <asm/perf_regs.h>
#include <elf.h>
#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include "arch/aarch64/register_sets.h"

struct named_register registers_named(const struct registers *registers, u32 index)
{
    static const char *const names[NAMED_REGISTER_COUNT] = {
        "x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
        "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
        "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp",  "pc",
    };
    return (struct named_register){ names[index], index == REGISTER_COUNT
                                                      ? registers->pc
                                                      : registers->general[index] };
}

// All processes of one kernel have the same reach.
static void set_own_reach(struct registers *registers)
{
    registers_set_stack_top(registers, getauxval(AT_RANDOM));
}

static void unpack(const struct user_regs_struct *stored, struct thread_registers *out)
{
    *out = (struct thread_registers){ .registers.pc = stored->pc, .system_call = -1 };
    memcpy(out->registers.general, stored, sizeof(out->registers.general));
}

bool thread_registers_read(u32 tid, struct thread_registers *out)
{
    struct user_regs_struct stored = { 0 };
    size_t size = register_set_read(tid, NT_PRSTATUS, &stored, sizeof(stored));
    if (!size)
        return false;
    unpack(&stored, out);
    set_own_reach(&out->registers);
    register_set_read(tid, NT_ARM_TLS, &out->thread_register, sizeof(out->thread_register));
    out->is_32_bit = size != sizeof(stored);
    thread_registers_add_code(
        out, (u64)ptrace(PTRACE_PEEKTEXT, (pid_t)tid, stored.pc - A64_BYTES, NULL));
    return true;
}

void thread_registers_add_set(struct thread_registers *out, u32 type, struct bytes set)
{
    struct user_regs_struct stored;
    struct cursor in = cursor_over(set);
    if (type == NT_PRSTATUS && set.size == sizeof(stored)) {
        memcpy(&stored, set.data, sizeof(stored));
        unpack(&stored, out);
    } else if (type == NT_ARM_TLS) {
        out->thread_register = cursor_u64(&in);
    } else if (type == NT_ARM_PAC_MASK) {
        cursor_u64(&in); // That for data comes first.
        out->registers.signature_bits = cursor_u64(&in);
    }
}

// Before a stop the kernel forgets the call. It has set the thread back to make it again, or has
// failed it with EINTR.
void thread_registers_add_code(struct thread_registers *out, u64 code)
{
    const u64 *general = out->registers.general;
    bool is_before = code >> 32 == A64_SVC, is_after = (u32)code == A64_SVC;
    if (!is_before && !is_after)
        return;
    out->system_call = (s32)general[REGISTER_SYSTEM_CALL];
    out->is_blocked = is_before || (s64)general[REGISTER_RESULT] == -EINTR;
}

u64 perf_registers_mask(void)
{
    return (1ULL << PERF_REG_ARM64_MAX) - 1;
}

u32 perf_registers_read(struct cursor *in, u64 mask, struct registers *out)
{
    for (u32 number = 0; number < REGISTER_COUNT; number++)
        out->general[number] = mask >> number & 1 ? cursor_u64(in) : 0;
    out->pc = mask >> PERF_REG_ARM64_PC & 1 ? cursor_u64(in) : 0;
    cursor_skip(in, sizeof(u64) * (size_t)__builtin_popcountll(mask >> PERF_REG_ARM64_MAX));
    set_own_reach(out);
    return mask >> PERF_REG_ARM64_PC & 1 ? (u32)mask : 0;
}

bool perf_registers_in_system_call(const struct registers *registers)
{
    u64 number = registers->general[REGISTER_SYSTEM_CALL];
    return number == SYS_execve || number == SYS_execveat || number == SYS_exit ||
           number == SYS_exit_group;
}

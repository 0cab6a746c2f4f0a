// The registers as the kernel saves them on entry (its pt_regs). Those of ptrace and of core files
// begin the same way.
#pragma once

#include "arch/registers.h"

struct saved_registers {
    u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    s64 system_call;
    u64 pc, cs, flags, sp, ss;
};

force_inline void saved_registers_unpack(const struct saved_registers *saved, struct registers *out)
{
#define UNPACK(dwarf, name, perf, signal, encoding) out->general[dwarf] = saved->name;
    EACH_REGISTER(UNPACK)
#undef UNPACK
    out->pc = saved->pc;
}

// Machine code as people read it. A recording may come from any processor, so all are here.
#pragma once

#include <elf.h>

#include "base/buffer.h"

struct assembly_step {
    u32 size; // At least 1.
    bool jumps;
    u64 target; // Of a direct jump or branch.
};

// Both are given the code from an instruction on.
struct assembly_language {
    struct assembly_step (*step)(struct bytes code, u64 address);
    // Appends the instruction as an assembler spells it. False if there is none.
    bool (*spell)(struct bytes code, u64 address, struct buffer *out);
};

extern const struct assembly_language assembly_x86_64, assembly_arm64;

// By its number in ELF. NULL for a processor that stackline does not know.
static inline const struct assembly_language *assembly_language_of(u32 machine)
{
    return machine == EM_X86_64 ? &assembly_x86_64 : machine == EM_AARCH64 ? &assembly_arm64 : NULL;
}

// Instructions and registers as people read them, in Intel's syntax.
#include <Zydis/Zydis.h>

#include "arch/instruction.h"
#include "arch/thread.h"

bool instruction_spell(struct bytes code, u64 address, struct buffer *out)
{
    ZydisDisassembledInstruction instruction;
    if (!ZYAN_SUCCESS(ZydisDisassembleIntel(ZYDIS_MACHINE_MODE_LONG_64, address, code.data,
                                            code.size, &instruction)))
        return false;
    buffer_add_text(out, instruction.text);
    return true;
}

struct named_register registers_named(const struct registers *registers, u32 index)
{
    static const u8 order[REGISTER_COUNT] = { X86_ax,  X86_bx,  X86_cx,  X86_dx, X86_si,  X86_di,
                                              X86_bp,  X86_sp,  X86_r8,  X86_r9, X86_r10, X86_r11,
                                              X86_r12, X86_r13, X86_r14, X86_r15 };
#define ENCODING(dwarf, name, perf, signal, encoding) [dwarf] = (encoding),
    static const u8 encodings[REGISTER_COUNT] = { EACH_REGISTER(ENCODING) };
#undef ENCODING
    if (index == REGISTER_COUNT)
        return (struct named_register){ "rip", registers->pc };
    u8 number = order[index];
    return (struct named_register){ ZydisRegisterGetString(ZYDIS_REGISTER_RAX + encodings[number]),
                                    registers->general[number] };
}

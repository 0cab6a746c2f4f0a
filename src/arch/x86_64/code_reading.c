// The searches of arch/code_search.h that decode each instruction.
#include <Zydis/Zydis.h>

#include "arch/code_search.h"

enum { VARIABLE_SEARCH_INSTRUCTIONS = 96, VARIABLE_SEARCH_FUNCTIONS = 8 };

struct decoded {
    ZydisDecodedInstruction in;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    const ZydisDecodedOperand *memory; // The visible operand in memory, or NULL.
    u64 variable;                      // Its address, if the instruction has that.
};

static bool decode(struct bytes code, u64 elf_addr, struct decoded *out)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(
            ZydisDecoderDecodeFull(&decoder, code.data, code.size, &out->in, out->operands)))
        return false;
    out->memory = NULL;
    out->variable = 0;
    for (u8 i = 0; i < out->in.operand_count_visible && out->in.mnemonic != ZYDIS_MNEMONIC_NOP; i++)
        if (out->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
            out->memory = &out->operands[i];
    if (out->memory && out->memory->mem.base == ZYDIS_REGISTER_RIP)
        out->variable = elf_addr + out->in.length + (u64)out->memory->mem.disp.value;
    return true;
}

struct getter code_read_getter(struct bytes code, u64 elf_addr)
{
    struct getter getter = { 0 };
    struct code_segment function = { elf_addr, code };
    struct decoded at;
    for (; decode(code_bytes_at(&function, elf_addr), elf_addr, &at); elf_addr += at.in.length) {
        ZydisMnemonic mnemonic = at.in.mnemonic;
        if (mnemonic == ZYDIS_MNEMONIC_RET)
            return getter;
        if (mnemonic == ZYDIS_MNEMONIC_JMP)
            break;
        if (mnemonic == ZYDIS_MNEMONIC_CALL) {
            getter = (struct getter){ 0 };
            continue;
        }
        if (!getter.variable)
            getter.variable = at.variable;
        if (mnemonic == ZYDIS_MNEMONIC_SHR && at.operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            getter.shift = (u8)at.operands[1].imm.value.u;
        if (!at.memory || mnemonic == ZYDIS_MNEMONIC_LEA)
            continue;
        u64 offset = at.variable ? 0 : (u64)at.memory->mem.disp.value;
        if (getter.load_count == GETTER_LOAD_LIMIT || offset > UINT16_MAX || at.memory->mem.index)
            break;
        getter.offsets[getter.load_count++] = (u16)offset;
    }
    return (struct getter){ 0 };
}

u64 code_find_variable(const struct code_segment *code, u64 elf_addr,
                       bool (*fits)(void *context, u64 elf_addr), void *context)
{
    u64 starts[VARIABLE_SEARCH_FUNCTIONS] = { elf_addr };
    for (u32 next = 0, count = 1; next < count; next++) {
        // A return may be an early one, so each search runs on, perhaps into the next function.
        u64 here = starts[next];
        struct decoded at;
        for (u32 i = 0;
             i < VARIABLE_SEARCH_INSTRUCTIONS && decode(code_bytes_at(code, here), here, &at);
             i++) {
            if (at.variable && fits(context, at.variable))
                return at.variable;
            struct instruction step = code_instruction_at(code, here);
            if ((step.flow == FLOW_CALL || step.flow == FLOW_JUMP) && step.target &&
                count < VARIABLE_SEARCH_FUNCTIONS)
                starts[count++] = step.target;
            here += at.in.length;
        }
    }
    return 0;
}

#include "arch/instruction.h"

#include <Zydis/Zydis.h>

#include "base/cursor.h"

// Of the general register that `name` is all or part of.
static u8 register_number(ZydisRegister name)
{
#define NUMBER(dwarf, name, perf, signal, encoding) [encoding] = (dwarf),
    static const u8 numbers[REGISTER_COUNT] = { EACH_REGISTER(NUMBER) };
#undef NUMBER
    if (name < ZYDIS_REGISTER_AL || name > ZYDIS_REGISTER_R15)
        return NO_REGISTER;
    if (name < ZYDIS_REGISTER_RAX)
        name = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    return numbers[name - ZYDIS_REGISTER_RAX];
}

static u8 whole_register(const ZydisDecodedOperand *operand)
{
    bool whole = operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size == 64;
    return whole ? register_number(operand->reg.value) : NO_REGISTER;
}

// The register, if the operand is just a register plus a constant.
static u8 address_base(const ZydisDecodedOperand *operand)
{
    bool plain = operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !operand->mem.index &&
                 operand->mem.base >= ZYDIS_REGISTER_RAX &&
                 operand->mem.segment != ZYDIS_REGISTER_FS &&
                 operand->mem.segment != ZYDIS_REGISTER_GS;
    return plain ? register_number(operand->mem.base) : NO_REGISTER;
}

static void set_transfer(struct instruction *out, enum instruction_effect effect, u8 operand,
                         u8 base, s64 offset)
{
    if (operand == NO_REGISTER || base == NO_REGISTER || offset != (s32)offset)
        return;
    out->effect = effect;
    out->operand = operand;
    out->base = base;
    out->offset = (s32)offset;
}

static void read_constant(const ZydisDecodedOperand *to, const ZydisDecodedOperand *from,
                          struct instruction *out)
{
    if (whole_register(to) == NO_REGISTER)
        return;
    out->effect = EFFECT_CONSTANT;
    out->operand = whole_register(to);
    out->target = from->imm.value.u;
}

static void read_move(const ZydisDecodedOperand *to, const ZydisDecodedOperand *from,
                      struct instruction *out)
{
    if (to->type == ZYDIS_OPERAND_TYPE_MEMORY)
        set_transfer(out, EFFECT_STORE, whole_register(from), address_base(to), to->mem.disp.value);
    else if (from->type == ZYDIS_OPERAND_TYPE_MEMORY)
        set_transfer(out, EFFECT_LOAD, whole_register(to), address_base(from),
                     from->mem.disp.value);
    else if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        read_constant(to, from, out);
    else
        set_transfer(out, EFFECT_COPY, whole_register(to), whole_register(from), 0);
}

static bool is_alignment(u64 size)
{
    return size >= 8 && size <= INT32_MAX && !(size & (size - 1));
}

static void read_effect(const ZydisDecodedInstruction *in, const ZydisDecodedOperand *operands,
                        struct instruction *out)
{
    const ZydisDecodedOperand *first = &operands[0];
    const ZydisDecodedOperand *second = &operands[1];
    switch (in->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
        out->effect = EFFECT_PADDING;
        break;
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFQ:
        if (in->operand_width == 64)
            out->effect = in->meta.category == ZYDIS_CATEGORY_PUSH ? EFFECT_PUSH : EFFECT_POP;
        out->operand = in->operand_count_visible ? whole_register(first) : NO_REGISTER;
        break;
    case ZYDIS_MNEMONIC_MOV:
        read_move(first, second, out);
        break;
    case ZYDIS_MNEMONIC_LEA:
        if (second->mem.base == ZYDIS_REGISTER_RIP)
            out->target = out->elf_addr + out->size + (u64)second->mem.disp.value;
        set_transfer(out, EFFECT_COPY, whole_register(first), address_base(second),
                     second->mem.disp.value);
        break;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        if (second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            set_transfer(out, EFFECT_COPY, whole_register(first), whole_register(first),
                         second->imm.value.s * (in->mnemonic == ZYDIS_MNEMONIC_SUB ? -1 : 1));
        break;
    case ZYDIS_MNEMONIC_AND:
        if (second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && is_alignment(-second->imm.value.u))
            set_transfer(out, EFFECT_ALIGN, whole_register(first), whole_register(first),
                         (s64)-second->imm.value.u);
        break;
    case ZYDIS_MNEMONIC_CMP:
        set_transfer(out, EFFECT_COMPARE, whole_register(first), whole_register(second), 0);
        break;
    case ZYDIS_MNEMONIC_JNZ:
        out->effect = EFFECT_UNLESS_EQUAL;
        break;
    case ZYDIS_MNEMONIC_LEAVE:
        out->effect = EFFECT_LEAVE;
        break;
    case ZYDIS_MNEMONIC_SYSCALL:
        out->effect = EFFECT_SYSCALL;
        out->overwritten |= 1 << REGISTER_RESULT;
        break;
    default:
        break;
    }
}

static void read_flow(const ZydisDecodedInstruction *in, const ZydisDecodedOperand *first,
                      struct instruction *out)
{
    bool direct = in->raw.imm[0].is_relative;
    if (direct)
        out->target = out->elf_addr + out->size + (u64)in->raw.imm[0].value.s;

    if (in->mnemonic == ZYDIS_MNEMONIC_CALL) {
        out->flow = FLOW_CALL;
    } else if (in->mnemonic == ZYDIS_MNEMONIC_JMP) {
        out->base = whole_register(first);
        bool through_got =
            first->type == ZYDIS_OPERAND_TYPE_MEMORY && first->mem.base == ZYDIS_REGISTER_RIP;
        out->flow = direct ? FLOW_JUMP : through_got ? FLOW_RETURN : FLOW_COMPUTED_JUMP;
    } else if (direct) {
        out->flow = FLOW_BRANCH;
    } else if (in->meta.category == ZYDIS_CATEGORY_RET) {
        out->flow = in->opcode == 0xc3 || in->opcode == 0xc2 ? FLOW_RETURN : FLOW_TRAP;
    } else if (in->mnemonic == ZYDIS_MNEMONIC_UD2 || in->mnemonic == ZYDIS_MNEMONIC_UD1 ||
               in->mnemonic == ZYDIS_MNEMONIC_HLT || in->mnemonic == ZYDIS_MNEMONIC_INT3) {
        out->flow = FLOW_TRAP;
    }
}

struct instruction instruction_decode(struct bytes code, u64 elf_addr)
{
    struct instruction out = { .elf_addr = elf_addr, .size = 1, .operand = NO_REGISTER };
    ZydisDecoder decoder;
    ZydisDecodedInstruction in;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.data, code.size, &in, operands))) {
        out.flow = FLOW_TRAP;
        return out;
    }
    out.size = in.length;
    read_flow(&in, &operands[0], &out);
    read_effect(&in, operands, &out);
    if (out.flow == FLOW_CALL || out.flow == FLOW_RETURN)
        return out;
    for (u8 i = 0; i < in.operand_count; i++) {
        out.is_vector |= operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                         operands[i].reg.value >= ZYDIS_REGISTER_MM0 &&
                         operands[i].reg.value <= ZYDIS_REGISTER_ZMM31;
        if (operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
            operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            out.overwritten |= 1U << register_number(operands[i].reg.value) & ALL_REGISTERS;
    }
    return out;
}

// Asked between any two functions, so it does without the decoder.
bool instruction_only_padding(struct bytes code)
{
    struct cursor in = cursor_over(code);
    while (cursor_left(&in)) {
        u8 byte = cursor_u8(&in);
        if (byte == 0x90 || byte == 0xcc || byte == 0x00 || byte == 0x66 || byte == 0x2e)
            continue;
        if (byte != 0x0f || cursor_u8(&in) != 0x1f)
            return false;
        u8 address = cursor_u8(&in);
        cursor_skip(&in, ((address & 7) == 4) + (address >> 6 == 1 ? 1 : address >> 6 ? 4 : 0));
    }
    return !in.failed;
}

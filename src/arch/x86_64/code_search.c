#include "arch/code_search.h"

#include <string.h>

#include "arch/instruction.h"
#include "base/cursor.h"

enum { GETTER_MAX_SIZE = 64 };
enum { OPCODE_LEA = 0x8d, OPCODE_MOVE_NUMBER = 0xb8, OPCODE_JUMP = 0xe9, OPCODE_ESCAPE = 0x0f };

#define LOAD_RAX_RELATIVE "\x48\x8b\x05"
#define COMPARE_RELATIVE_WITH_BYTE "\x48\x83\x3d"

// Where the distance at that offset leads, which is the last part of its instruction.
static u64 relative_target(struct bytes code, u64 elf_addr, u64 offset)
{
    struct cursor in = cursor_at(code, offset);
    return elf_addr + offset + 4 + (u64)(s32)cursor_u32(&in);
}

// Of the first instruction with that opcode, in which `rest` bytes follow the distance.
static u64 variable_of(struct bytes code, u64 elf_addr, const char *opcode, u64 rest)
{
    size_t size = min_u64(code.size, GETTER_MAX_SIZE), opcode_size = strlen(opcode);
    const u8 *use = size ? memmem(code.data, size, opcode, opcode_size) : NULL;
    return use ? relative_target(code, elf_addr, (u64)(use - code.data) + opcode_size) + rest : 0;
}

u64 code_returned_variable(struct bytes code, u64 elf_addr)
{
    return variable_of(code, elf_addr, LOAD_RAX_RELATIVE, 0);
}

u64 code_tested_variable(struct bytes code, u64 elf_addr)
{
    u64 compared = variable_of(code, elf_addr, COMPARE_RELATIVE_WITH_BYTE, 1);
    return compared ? compared : code_returned_variable(code, elf_addr);
}

// lea distance(%rip), or mov $address.
u64 code_find_reference(struct bytes code, u64 elf_addr, u64 wanted)
{
    for (u64 at = 2; at + 4 <= code.size; at++) {
        u32 operand;
        memcpy(&operand, code.data + at, sizeof(operand));
        u64 here = elf_addr + at;
        if ((here + 4 + (u64)(s32)operand == wanted && code.data[at - 2] == OPCODE_LEA) ||
            (operand == wanted && (code.data[at - 1] & ~7) == OPCODE_MOVE_NUMBER))
            return here;
    }
    return 0;
}

bool code_next_far_jump(struct bytes code, u64 elf_addr, struct far_jump *jump)
{
    for (u64 at = jump->from ? jump->from - elf_addr + 1 : 1; at + 5 <= code.size; at++) {
        bool is_branch = code.data[at - 1] == OPCODE_ESCAPE && code.data[at] >> 4 == 8;
        if (code.data[at] == OPCODE_JUMP || is_branch) {
            *jump = (struct far_jump){ elf_addr + at, relative_target(code, elf_addr, at + 1) };
            return true;
        }
    }
    return false;
}

bool code_calls_slot(const struct code_segment *code, struct code_range function, u64 slot)
{
    enum { STUB_SIZE = 12 };

    for (u64 at = function.start; at < function.end;) {
        struct instruction call = code_instruction_at(code, at);
        u64 from = call.target ?: at;
        struct bytes bytes = code_bytes_at(code, from);
        bytes.size = min_u64(bytes.size, call.target ? STUB_SIZE : call.size);
        const u8 *use =
            call.flow == FLOW_CALL && bytes.size
                ? memmem(bytes.data, bytes.size, call.target ? "\xff\x25" : "\xff\x15", 2)
                : NULL;
        if (use && relative_target(bytes, from, (u64)(use - bytes.data) + 2) == slot)
            return true;
        at += call.size;
    }
    return false;
}

// lea addend(%base), %register
u64 code_next_sum(struct bytes code, u64 from, s8 addend)
{
    for (u64 at = from; at + 5 <= code.size; at++) {
        const u8 *in = code.data + at;
        if (in[1] == OPCODE_LEA && in[0] >> 3 == 9 && in[2] >> 6 == 1 &&
            (s8)in[(in[2] & 7) == 4 ? 4 : 3] == addend)
            return at;
    }
    return code.size;
}

bool code_has_call(struct bytes code, u64 elf_addr, u64 callee)
{
    for (size_t at = 0; at < code.size;) {
        const u8 *call = memchr(code.data + at, 0xe8, code.size - at);
        if (!call)
            break;
        at = (size_t)(call - code.data) + 1;
        struct cursor in = cursor_at(code, at);
        s32 distance = (s32)cursor_u32(&in);
        if (!in.failed && elf_addr + at + sizeof(distance) + (u64)(s64)distance == callee)
            return true;
    }
    return false;
}

#include "arch/go_threads.h"

#include <string.h>

#include "arch/instruction.h"
#include "base/cursor.h"

#define LOAD_RAX_FROM_FS_AT "\x64\x48\x8b\x04\x25"
#define SET_RCX "\x48\xc7\xc1"
#define LOAD_RCX_RELATIVE "\x48\x8b\x0d"
#define COMPARE_RAX_WITH_RBX_FIELD "\x48\x3b\x83" // The fields before `curg` have a shorter form.

enum { SEARCH_BYTES = 256, LEAST_LABELS_OFFSET = 128 };

// The number that follows `opcode`, if the instruction starts with that.
static bool has_operand(struct bytes instruction, const char *opcode, s32 *out)
{
    size_t size = strlen(opcode);
    if (instruction.size != size + 4 || memcmp(instruction.data, opcode, size) != 0)
        return false;
    struct cursor in = cursor_at(instruction, size);
    *out = (s32)cursor_u32(&in);
    return true;
}

// It loads g, then g.m, and compares g with m.gsignal, m.g0 and m.curg.
bool go_read_thread_layout(struct bytes code, u64 elf_addr, struct go_thread_layout *out)
{
    *out = (struct go_thread_layout){ 0 };
    struct cursor in = cursor_over((struct bytes){ code.data, min_u64(code.size, SEARCH_BYTES) });
    for (u64 at = 0; cursor_left(&in);) {
        struct instruction decoded =
            instruction_decode((struct bytes){ code.data + at, cursor_left(&in) }, elf_addr + at);
        struct bytes bytes = cursor_bytes(&in, decoded.size);
        at += decoded.size;
        bool has_tls = out->tls_offset || out->tls_slot_addr;
        s32 operand;
        if (decoded.flow == FLOW_CALL || !instruction_goes_on(&decoded))
            return false;
        if (!has_tls && (has_operand(bytes, LOAD_RAX_FROM_FS_AT, &operand) ||
                         has_operand(bytes, SET_RCX, &operand))) {
            out->tls_offset = operand;
        } else if (!has_tls && has_operand(bytes, LOAD_RCX_RELATIVE, &operand)) {
            out->tls_slot_addr = elf_addr + at + (u64)(s64)operand;
        } else if (has_tls && !out->g_m && decoded.effect == EFFECT_LOAD && decoded.offset > 0) {
            out->g_m = (u32)decoded.offset;
        } else if (out->g_m && has_operand(bytes, COMPARE_RAX_WITH_RBX_FIELD, &operand)) {
            out->m_curg = (u32)operand;
            return operand > 0;
        }
    }
    return false;
}

// Its only other stores are to its frame and to the write barrier's buffer.
u32 go_read_labels_offset(struct bytes code)
{
    code.size = min_u64(code.size, SEARCH_BYTES);
    for (u64 at = 0; at < code.size;) {
        struct instruction decoded =
            instruction_decode((struct bytes){ code.data + at, code.size - at }, at);
        if (decoded.effect == EFFECT_STORE && decoded.base != REGISTER_SP &&
            decoded.offset >= LEAST_LABELS_OFFSET)
            return (u32)decoded.offset;
        at += decoded.size;
    }
    return 0;
}

// Its first three loads of variables are those of the slice's three words, in any order.
u64 go_read_goroutine_list(struct bytes code, u64 elf_addr)
{
    u64 least = UINT64_MAX, sum = 0;
    u32 count = 0;
    code.size = min_u64(code.size, SEARCH_BYTES);
    for (u64 at = 0; at < code.size && count < 3;) {
        const u8 *start = code.data + at;
        u8 size = instruction_decode((struct bytes){ start, code.size - at }, elf_addr + at).size;
        at += size;
        if (size != 7 || (start[0] & 0xfb) != 0x48 || start[1] != 0x8b || (start[2] & 0xc7) != 5)
            continue;
        struct cursor in = cursor_at((struct bytes){ start, size }, 3);
        u64 address = elf_addr + at + (u64)(s64)(s32)cursor_u32(&in);
        least = min_u64(least, address);
        sum += address;
        count++;
    }
    return count == 3 && sum == 3 * least + 24 ? least : 0;
}

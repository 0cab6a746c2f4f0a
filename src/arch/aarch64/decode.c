#include "arch/aarch64/decode.h"

enum { SYSTEM_CLASS = 0x354, INDEX_POST = 1, INDEX_PRE = 3 };

// In most instructions 31 is the zero register.
static u32 bit_of(u32 number)
{
    return number == A64_SP ? 0 : 1U << number;
}

static u8 whole_register(u32 number, bool is_whole)
{
    return is_whole && number != A64_SP ? (u8)number : NO_REGISTER;
}

static void set_indexing(struct transfer *out, u32 mode, s32 constant)
{
    out->offset = mode == INDEX_POST ? 0 : constant;
    out->advance = mode == INDEX_POST || mode == INDEX_PRE ? constant : 0;
}

static bool is_pair(u32 word)
{
    return (word & 0x3a000000) == 0x28000000;
}

static void decode_pair(u32 word, bool is_vector, struct transfer *out)
{
    u32 size = word >> 30;
    bool is_whole = !is_vector && size == 2;
    out->is_load = word >> 22 & 1;
    // The form that stores a tag as well counts in 16 bytes.
    s32 scale = is_vector ? 4 << size : is_whole ? 8 : size == 1 && !out->is_load ? 16 : 4;
    out->registers[0] = whole_register(a64_rd(word), is_whole);
    out->registers[1] = whole_register(word >> 10 & 31, is_whole);
    set_indexing(out, word >> 23 & 3, (s32)a64_signed(word, 15, 7) * scale);
}

static bool is_prefetch(u32 word)
{
    return (word & 0xfec00000) == 0xf8800000 && (word & 0x01200c00) != 0x00200000;
}

bool transfer_decode(u32 word, struct transfer *out)
{
    bool is_vector = word >> 26 & 1;
    *out = (struct transfer){ { NO_REGISTER, NO_REGISTER }, .base = (u8)a64_rn(word) };
    if (is_pair(word)) {
        decode_pair(word, is_vector, out);
        return true;
    }
    bool is_scaled = (word & 0x3b000000) == 0x39000000;
    if ((!is_scaled && (word & 0x3b200000) != 0x38000000) || is_prefetch(word))
        return false;
    u32 size = word >> 30, operation = word >> 22 & 3;
    out->is_load = is_vector ? operation & 1 : operation != 0;
    out->registers[0] = whole_register(a64_rd(word), !is_vector && size == 3);
    if (is_scaled)
        out->offset = (s32)((word >> 10 & 0xfff) << (is_vector && operation & 2 ? 4 : size));
    else
        set_indexing(out, word >> 10 & 3, (s32)a64_signed(word, 12, 9));
    return true;
}

static void set_effect(struct instruction *out, enum instruction_effect effect, u32 operand,
                       u32 base, s32 offset)
{
    out->effect = effect;
    out->operand = (u8)operand;
    out->base = (u8)base;
    out->offset = offset;
}

// Of the loads and stores that are no `struct transfer`.
static u32 overwritten_by_other_access(u32 word)
{
    u32 target = bit_of(a64_rd(word)), status = bit_of(word >> 16 & 31);
    if (word >> 26 & 1) // Some move their base.
        return (word & 0xbe800000) == 0x0c800000 ? 1U << a64_rn(word) : 0;
    if ((word & 0x3f000000) == 0x08000000) {
        bool is_ordered = word >> 23 & 1, is_double = word >> 21 & 1, is_load = word >> 22 & 1;
        if (is_double && (is_ordered || !(word >> 31))) // Compare and swap.
            return status | (is_ordered ? 0 : status << 1);
        if (is_load)
            return target | (is_double ? bit_of(word >> 10 & 31) : 0);
        return is_ordered ? 0 : status;
    }
    if ((word & 0x3b000000) == 0x18000000) // From a literal.
        return word >> 30 == 3 ? 0 : target;
    if ((word & 0xff200400) == 0xf8200400) // By a signed pointer.
        return target | (word >> 11 & 1) << a64_rn(word);
    bool is_atomic = (word & 0x3b200c00) == 0x38200000;
    return is_atomic || (word >> 22 & 3 && !is_prefetch(word)) ? target : 0;
}

static void read_access(u32 word, struct instruction *out)
{
    struct transfer transfer;
    out->is_vector = word >> 26 & 1;
    if (!transfer_decode(word, &transfer)) {
        out->overwritten = overwritten_by_other_access(word);
        return;
    }
    if (transfer.is_load && !out->is_vector)
        out->overwritten = bit_of(a64_rd(word)) | (is_pair(word) ? bit_of(word >> 10 & 31) : 0);
    if (transfer.advance) {
        out->overwritten |= 1U << transfer.base;
        set_effect(out, EFFECT_COPY, transfer.base, transfer.base, transfer.advance);
    } else if (transfer.registers[0] != NO_REGISTER) {
        set_effect(out, transfer.is_load ? EFFECT_LOAD : EFFECT_STORE, transfer.registers[0],
                   transfer.base, transfer.offset);
    }
}

// The mask of an `and` that clears the lowest bits and no others, as a power of two, or 0.
static u32 alignment_of(u32 word)
{
    u32 rotation = word >> 16 & 63, ones = (word >> 10 & 63) + 1, cleared = 64 - ones;
    bool clears_lowest = (word & 0xffc00000) == 0x92400000 && rotation == ones;
    return clears_lowest && cleared >= 3 && cleared < 31 ? 1U << cleared : 0;
}

static void read_immediate(u32 word, struct instruction *out)
{
    u32 class = word >> 23 & 7, to = a64_rd(word);
    bool may_be_sp = class == 4 ? (word >> 29 & 3) != 3 : class >> 1 == 1 && !(word >> 29 & 1);
    out->overwritten = may_be_sp ? 1U << to : bit_of(to);
    if (a64_is_adr(word))
        out->target = a64_address(word, out->elf_addr);
    else if (a64_is_sum(word))
        set_effect(out, EFFECT_COPY, to, a64_rn(word), a64_addend(word));
    else if (alignment_of(word) && a64_rn(word) != A64_SP)
        set_effect(out, to == a64_rn(word) ? EFFECT_ALIGN : EFFECT_OTHER, to, to,
                   (s32)alignment_of(word));
}

static void read_register_form(u32 word, struct instruction *out)
{
    u32 to = a64_rd(word), second = word >> 16 & 31;
    bool is_extended = (word & 0x1f200000) == 0x0b200000;
    bool only_sets_flags =
        (word & 0x1fe00000) == 0x1a400000 || ((word & 0x1fe00000) == 0x1a000000 && word & 0xfc00);
    if (!only_sets_flags)
        out->overwritten = is_extended && !(word >> 29 & 1) ? 1U << to : bit_of(to);
    if ((word & 0xffe0ffe0) == 0xaa0003e0 && to != A64_SP && second != A64_SP) // mov
        set_effect(out, EFFECT_COPY, to, second, 0);
    else if ((word & 0xffe0fc1f) == 0xeb20601f && second != A64_SP) // cmp, which may be of sp.
        set_effect(out, EFFECT_COMPARE, a64_rn(word), second, 0);
}

static u32 overwritten_by_vector(u32 word)
{
    if ((word & 0xffa0f800) == 0x04205000) // addvl and addpl
        return 1U << a64_rd(word);
    bool converts = (word & 0x5f20fc00) == 0x1e200000 || (word & 0x5f200000) == 0x1e000000;
    u32 operation = word >> 16 & 7;
    bool to_general = converts && operation != 2 && operation != 3 && operation != 7;
    bool extracts = (word & 0xbfe0ec00) == 0x0e002c00;
    bool counts = (word & 0xff20f000) == 0x0420e000 || (word & 0xfffff800) == 0x04bf5000 ||
                  (word & 0xff3fc000) == 0x25208000;
    return to_general || extracts || counts ? bit_of(a64_rd(word)) : 0;
}

static void read_control(u32 word, struct instruction *out)
{
    u64 target;
    if (a64_is_b(word) || a64_is_bl(word)) {
        out->flow = a64_is_b(word) ? FLOW_JUMP : FLOW_CALL;
        out->target = a64_far_target(word, out->elf_addr);
    } else if (a64_branch_target(word, out->elf_addr, &target)) {
        out->flow = FLOW_BRANCH;
        out->target = target;
        out->effect = (word & 0xff00001f) == 0x54000001 ? EFFECT_UNLESS_EQUAL : EFFECT_OTHER;
    } else if (a64_is_blr(word)) {
        out->flow = FLOW_CALL;
    } else if (a64_is_ret(word)) {
        out->flow = FLOW_RETURN;
    } else if (a64_is_br(word) || (word & 0xfffffc1f) == 0xd65f0000) {
        out->flow = FLOW_COMPUTED_JUMP;
        out->base = (u8)a64_rn(word);
    } else if ((word & 0xffe0001f) == A64_SVC) {
        out->effect = EFFECT_SYSCALL;
        out->overwritten = 1U << REGISTER_RESULT;
    } else if (word >> 22 == SYSTEM_CLASS) {
        out->effect = word == A64_NOP ? EFFECT_PADDING : EFFECT_OTHER;
        out->overwritten = word >> 21 & 1 ? bit_of(a64_rd(word)) : 0;
    } else {
        out->flow = FLOW_TRAP;
    }
}

struct instruction word_decode(u32 word, u64 elf_addr)
{
    struct instruction out = { .elf_addr = elf_addr, .size = A64_BYTES, .operand = NO_REGISTER };
    u32 class = word >> 25 & 15;
    if (class >> 1 == 4) {
        read_immediate(word, &out);
    } else if (class >> 1 == 5) {
        read_control(word, &out);
    } else if ((class & 5) == 4) {
        read_access(word, &out);
    } else if ((class & 7) == 5) {
        read_register_form(word, &out);
    } else if ((class & 7) == 7 || class == 2) {
        out.is_vector = true;
        out.overwritten = overwritten_by_vector(word);
    } else if (class || !(word >> 31)) {
        out.flow = FLOW_TRAP;
    }
    return out;
}

struct instruction instruction_decode(struct bytes code, u64 elf_addr)
{
    return word_decode(word_at(code, 0), elf_addr);
}

bool instruction_only_padding(struct bytes code)
{
    for (u64 at = 0; at < code.size; at += A64_BYTES) {
        if (code.size - at < A64_BYTES || (word_at(code, at) && word_at(code, at) != A64_NOP))
            return false;
    }
    return true;
}

u64 address_tracker_step(struct address_tracker *tracker, u32 word, u64 elf_addr)
{
    u64 base = tracker->values[a64_rn(word)], address = 0;
    struct transfer transfer;
    if (a64_is_adr(word) || a64_is_adrp(word))
        address = a64_address(word, elf_addr);
    else if (base && a64_is_sum(word))
        address = base + (u64)(s64)a64_addend(word);
    struct instruction instruction = word_decode(word, elf_addr);
    u32 lost = instruction.flow == FLOW_CALL ? SCRATCH_REGISTERS : instruction.overwritten;
    for (; lost; lost &= lost - 1)
        tracker->values[__builtin_ctz(lost)] = address;
    if (base && transfer_decode(word, &transfer))
        return base + (u64)(s64)transfer.offset;
    return a64_is_adrp(word) ? 0 : address;
}

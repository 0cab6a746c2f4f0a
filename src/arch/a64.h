// The encodings of arm64's instructions, each of which is one word. Freestanding, and for any host.
// Tests give 0 or 1, so that they can be combined with no branch for the verifier to follow.
#pragma once

#include "base/inline.h"
#include "base/types.h"

enum { A64_BYTES = 4, A64_FP = 29, A64_LINK = 30, A64_SP = 31 };

#define A64_NOP 0xd503201fU
#define A64_SVC 0xd4000001U
#define A64_PUSH_RECORD 0xa9bf7bfdU // stp x29, x30, [sp, #-16]!
#define A64_LINK_RECORD 0x910003fdU // mov x29, sp

force_inline s64 a64_signed(u32 word, u32 shift, u32 bits)
{
    return (s64)((u64)word << (64 - shift - bits)) >> (64 - bits);
}

force_inline u32 a64_rd(u32 word)
{
    return word & 31;
}

force_inline u32 a64_rn(u32 word)
{
    return word >> 5 & 31;
}

force_inline u32 a64_is_b(u32 word)
{
    return word >> 26 == 0x05;
}

force_inline u32 a64_is_bl(u32 word)
{
    return word >> 26 == 0x25;
}

// These three include the forms that authenticate their pointer.
force_inline u32 a64_is_br(u32 word)
{
    return (word & 0xfefff000) == 0xd61f0000;
}

force_inline u32 a64_is_blr(u32 word)
{
    return (word & 0xfefff000) == 0xd63f0000;
}

force_inline u32 a64_is_ret(u32 word)
{
    return word == 0xd65f03c0 || (word & ~0x400U) == 0xd65f0bff;
}

force_inline u32 a64_is_brk(u32 word)
{
    return (word & 0xffe0001f) == 0xd4200000;
}

force_inline u32 a64_goes_on(u32 word)
{
    return !(a64_is_b(word) | a64_is_br(word) | a64_is_ret(word) | a64_is_brk(word));
}

// Where a `b` or a `bl` goes.
force_inline u64 a64_far_target(u32 word, u64 address)
{
    return address + (u64)a64_signed(word, 0, 26) * A64_BYTES;
}

// False unless it is a conditional branch.
force_inline bool a64_branch_target(u32 word, u64 address, u64 *out)
{
    bool tests_bit = (word & 0x7e000000) == 0x36000000;
    *out = address + (u64)a64_signed(word, 5, tests_bit ? 14 : 19) * A64_BYTES;
    return tests_bit || word >> 24 == 0x54 || (word & 0x7e000000) == 0x34000000;
}

force_inline u32 a64_is_adr(u32 word)
{
    return (word & 0x9f000000) == 0x10000000;
}

force_inline u32 a64_is_adrp(u32 word)
{
    return (word & 0x9f000000) == 0x90000000;
}

// What either of those two gives.
force_inline u64 a64_address(u32 word, u64 address)
{
    u64 distance = (u64)a64_signed(word, 5, 19) << 2 | (word >> 29 & 3);
    return word >> 31 ? (address & ~0xfffULL) + (distance << 12) : address + distance;
}

// An `add` or `sub` of a constant, in 64 bits, that sets no flags.
force_inline u32 a64_is_sum(u32 word)
{
    return (word & 0xbf800000) == 0x91000000;
}

force_inline s32 a64_addend(u32 word)
{
    s32 size = (s32)((word >> 10 & 0xfff) << 12 * (word >> 22 & 1));
    return word >> 30 & 1 ? -size : size;
}

force_inline u32 a64_moves_sp(u32 word)
{
    return (word & 0xbf8003ff) == 0x910003ff;
}

force_inline u32 a64_sets_fp_from_sp(u32 word)
{
    return (word & 0xff8003ff) == A64_LINK_RECORD;
}

// A frame record is x29 and x30, side by side. These three are for one on the stack.
force_inline u32 a64_stores_record(u32 word)
{
    return (word & 0xffc07fff) == 0xa9007bfd;
}

force_inline u32 a64_pushes_record(u32 word)
{
    return (word & 0xffc07fff) == 0xa9807bfd;
}

force_inline u32 a64_pops_record(u32 word)
{
    return (word & 0xffc07fff) == 0xa8c07bfd;
}

// bti, or one of the instructions that sign x30 as a function begins.
force_inline u32 a64_is_landing_pad(u32 word)
{
    return (word & ~0xc0U) == 0xd503241f || (word & ~0x40U) == 0xd503233f;
}

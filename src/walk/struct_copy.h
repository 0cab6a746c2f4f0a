// The start of one of the target's structs, whose layout is only known at run time. Offsets have
// 8 bits, so no field lies outside, and the verifier needs no check to see that.
#pragma once

#include "walk/types.h"

union struct_copy {
    u64 words[32];
    u32 halves[64];
    u8 bytes[256];
};

walk_inline u64 field_u64(const union struct_copy *copy, u8 offset)
{
    return copy->words[offset >> 3];
}

walk_inline u32 field_u32(const union struct_copy *copy, u8 offset)
{
    return copy->halves[offset >> 2];
}

#include "arch/plt.h"

#include "arch/aarch64/decode.h"

enum { STUB_BYTES_MAX = 24 };

// A stub is an adrp, a load and an add, and then its jump. It may have a guard on either side.
bool plt_read_stub(struct bytes table, u64 table_addr, u64 offset, struct plt_stub *out)
{
    u64 at = offset - offset % A64_BYTES;
    at += word_at(table, at) == LANDING_PAD ? A64_BYTES : 0;
    for (; !a64_is_adrp(word_at(table, at)); at -= A64_BYTES) {
        if (!at || offset - at >= STUB_BYTES_MAX)
            return false;
    }
    struct address_tracker tracker = { 0 };
    address_tracker_step(&tracker, word_at(table, at), table_addr + at);
    *out = (struct plt_stub){ .slot = address_tracker_step(&tracker, word_at(table, at + A64_BYTES),
                                                           0) };
    return out->slot;
}

u64 plt_jump_target(struct bytes function, u64 elf_addr)
{
    u64 at = word_at(function, 0) == LANDING_PAD ? A64_BYTES : 0;
    u32 word = word_at(function, at);
    return a64_is_b(word) && function.size == at + A64_BYTES ? a64_far_target(word, elf_addr + at)
                                                             : 0;
}

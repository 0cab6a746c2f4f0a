#include "arch/go_threads.h"

#include "arch/aarch64/decode.h"

enum { SEARCH_BYTES = 256, LEAST_LABELS_OFFSET = 128, LEAST_CURG_OFFSET = 128 };

// It loads g.m, and then m.gsignal, m.g0 and m.curg.
bool go_read_thread_layout(struct bytes code, u64 elf_addr, struct go_thread_layout *out)
{
    *out = (struct go_thread_layout){ 0 };
    u32 m = NO_REGISTER;
    for (u64 at = 0; at < min_u64(code.size, SEARCH_BYTES); at += A64_BYTES) {
        struct instruction load = word_decode(word_at(code, at), elf_addr + at);
        if (load.flow == FLOW_CALL || !instruction_goes_on(&load))
            return false;
        if (load.effect != EFFECT_LOAD)
            continue;
        if (m == NO_REGISTER && load.base == REGISTER_GOROUTINE && load.offset > 16) {
            m = load.operand;
            out->g_m = (u32)load.offset;
        } else if (load.base == m && load.offset >= LEAST_CURG_OFFSET) {
            out->m_curg = (u32)load.offset;
            return true;
        }
    }
    return false;
}

// Its only other stores are to its frame and to the write barrier's buffer.
u32 go_read_labels_offset(struct bytes code)
{
    for (u64 at = 0; at < min_u64(code.size, SEARCH_BYTES); at += A64_BYTES) {
        struct instruction store = word_decode(word_at(code, at), at);
        if (store.effect == EFFECT_STORE && store.base != REGISTER_SP &&
            store.offset >= LEAST_LABELS_OFFSET)
            return (u32)store.offset;
    }
    return 0;
}

// Its first loads of variables are those of the slice's three words, in any order or two at once.
u64 go_read_goroutine_list(struct bytes code, u64 elf_addr)
{
    struct address_tracker tracker = { 0 };
    u64 least = UINT64_MAX, sum = 0;
    u32 count = 0;
    for (u64 at = 0; at < min_u64(code.size, SEARCH_BYTES) && count < 3; at += A64_BYTES) {
        u64 address = address_tracker_step(&tracker, word_at(code, at), elf_addr + at);
        struct transfer load;
        if (!address || !transfer_decode(word_at(code, at), &load) || !load.is_load)
            continue;
        for (u64 i = 0; i < 2 && load.registers[i] != NO_REGISTER; i++, count++) {
            least = min_u64(least, address);
            sum += address + 8 * i;
        }
    }
    return count == 3 && sum == 3 * least + 24 ? least : 0;
}

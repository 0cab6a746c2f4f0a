#include "arch/code_search.h"

#include "arch/aarch64/decode.h"

enum { GETTER_MAX_SIZE = 64, STUB_SIZE = 16 };
enum { VARIABLE_SEARCH_INSTRUCTIONS = 96, VARIABLE_SEARCH_FUNCTIONS = 8 };

u64 code_returned_variable(struct bytes code, u64 elf_addr)
{
    struct address_tracker tracker = { 0 };
    struct transfer transfer;
    for (u64 at = 0; at < min_u64(code.size, GETTER_MAX_SIZE); at += A64_BYTES) {
        u64 address = address_tracker_step(&tracker, word_at(code, at), elf_addr + at);
        if (address && transfer_decode(word_at(code, at), &transfer) && transfer.is_load)
            return address;
    }
    return 0;
}

u64 code_tested_variable(struct bytes code, u64 elf_addr)
{
    return code_returned_variable(code, elf_addr);
}

// The two halves may be far apart, with a branch between them that leads elsewhere.
u64 code_find_reference(struct bytes code, u64 elf_addr, u64 wanted)
{
    u64 pages[REGISTER_COUNT] = { 0 };
    for (u64 at = 0; at < code.size; at += A64_BYTES) {
        u32 word = word_at(code, at);
        if (a64_is_adrp(word))
            pages[a64_rd(word)] = a64_address(word, elf_addr + at);
        else if (a64_is_sum(word) && pages[a64_rn(word)] + (u64)(s64)a64_addend(word) == wanted)
            return elf_addr + at;
    }
    return 0;
}

bool code_next_far_jump(struct bytes code, u64 elf_addr, struct far_jump *jump)
{
    for (u64 at = jump->from ? jump->from - elf_addr + A64_BYTES : 0; at < code.size;
         at += A64_BYTES) {
        u32 word = word_at(code, at);
        *jump = (struct far_jump){ elf_addr + at, a64_far_target(word, elf_addr + at) };
        if (a64_is_b(word) || a64_branch_target(word, jump->from, &jump->to))
            return true;
    }
    return false;
}

bool code_has_call(struct bytes code, u64 elf_addr, u64 callee)
{
    for (u64 at = -elf_addr % A64_BYTES; at < code.size; at += A64_BYTES) {
        u32 word = word_at(code, at);
        if (a64_is_bl(word) && a64_far_target(word, elf_addr + at) == callee)
            return true;
    }
    return false;
}

static bool uses_address(const struct code_segment *code, struct code_range range, u64 address)
{
    struct address_tracker tracker = { 0 };
    for (u64 at = range.start; at < range.end; at += A64_BYTES) {
        if (address_tracker_step(&tracker, code_word_at(code, at), at) == address)
            return true;
    }
    return false;
}

bool code_calls_slot(const struct code_segment *code, struct code_range function, u64 slot)
{
    for (u64 at = function.start; at < function.end; at += A64_BYTES) {
        u32 word = code_word_at(code, at);
        u64 stub = a64_far_target(word, at);
        if (a64_is_bl(word) &&
            uses_address(code, (struct code_range){ stub, stub + STUB_SIZE }, slot))
            return true;
    }
    return uses_address(code, function, slot);
}

struct getter code_read_getter(struct bytes code, u64 elf_addr)
{
    struct getter getter = { 0 };
    struct address_tracker tracker = { 0 };
    for (u64 at = 0; at < code.size; at += A64_BYTES) {
        u32 word = word_at(code, at);
        if (a64_is_ret(word))
            return getter;
        if (!a64_goes_on(word))
            break;
        u64 address = address_tracker_step(&tracker, word, elf_addr + at);
        struct transfer transfer;
        bool loads =
            transfer_decode(word, &transfer) && transfer.is_load && transfer.base != REGISTER_SP;
        if (a64_is_bl(word) || a64_is_blr(word))
            getter = (struct getter){ 0 };
        if (address && !getter.load_count)
            getter.variable = address;
        if ((word & 0x7f800000) == 0x53000000) // lsr and ubfx
            getter.shift = word >> 16 & 63;
        if (!loads)
            continue;
        if (getter.load_count == GETTER_LOAD_LIMIT ||
            (!address && (u32)transfer.offset > UINT16_MAX))
            break;
        getter.offsets[getter.load_count++] = address ? 0 : (u16)transfer.offset;
    }
    return (struct getter){ 0 };
}

u64 code_find_variable(const struct code_segment *code, u64 elf_addr,
                       bool (*fits)(void *context, u64 elf_addr), void *context)
{
    u64 starts[VARIABLE_SEARCH_FUNCTIONS] = { elf_addr };
    for (u32 next = 0, count = 1; next < count; next++) {
        // A return may be an early one, so each search runs on, perhaps into the next function.
        struct address_tracker tracker = { 0 };
        for (u64 i = 0; i < VARIABLE_SEARCH_INSTRUCTIONS; i++) {
            u64 here = starts[next] + i * A64_BYTES;
            u32 word = code_word_at(code, here);
            u64 address = address_tracker_step(&tracker, word, here);
            if (address && fits(context, address))
                return address;
            if ((a64_is_b(word) || a64_is_bl(word)) && count < VARIABLE_SEARCH_FUNCTIONS)
                starts[count++] = a64_far_target(word, here);
        }
    }
    return 0;
}

u64 code_next_sum(struct bytes code, u64 from, s8 addend)
{
    for (u64 at = from + -from % A64_BYTES; at < code.size; at += A64_BYTES) {
        if (a64_is_sum(word_at(code, at)) && a64_addend(word_at(code, at)) == addend)
            return at;
    }
    return code.size;
}

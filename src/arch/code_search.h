// Searches in machine code, for what a stripped file no longer names. `elf_addr` is that of the
// code's first byte. Where instructions differ in size, a match may be bytes that only look like
// one.
#pragma once

#include "arch/code.h"

// The address of the variable that a function does no more than return, or 0.
u64 code_returned_variable(struct bytes code, u64 elf_addr);

// The same for a pointer that it does no more than compare with NULL.
u64 code_tested_variable(struct bytes code, u64 elf_addr);

// An address inside the first instruction that puts `wanted` in a register, or 0.
u64 code_find_reference(struct bytes code, u64 elf_addr, u64 wanted);

struct far_jump {
    u64 from; // Inside the instruction.
    u64 to;
};

// Moves on to the next jump or branch that can reach another part of its function. Start with
// `jump` zeroed.
bool code_next_far_jump(struct bytes code, u64 elf_addr, struct far_jump *jump);

// Whether the last bytes can be a call through a register or through memory.
bool code_ends_in_indirect_call(struct bytes code);

// Whether any of the bytes look like a direct call of `callee`.
bool code_has_call(struct bytes code, u64 elf_addr, u64 callee);

// Whether the function calls what that word of the GOT points to, directly or through a stub.
bool code_calls_slot(const struct code_segment *code, struct code_range function, u64 slot);

enum { GETTER_LOAD_LIMIT = 4 };

// A function that follows pointers, each from the one before, and returns what it finds.
struct getter {
    u64 variable; // The first address that it takes relative to itself, or 0.
    u16 offsets[GETTER_LOAD_LIMIT];
    u8 load_count;
    u8 shift; // Of the last value, to the right.
};

// Goes straight to the first return. All zeros if the code is not of that kind.
struct getter code_read_getter(struct bytes code, u64 elf_addr);

// Where a function's last direct call before its first return goes, or its tail call. 0 if none.
u64 code_last_callee(struct bytes code, u64 elf_addr);

// The first variable that `fits`, of those that a function or a direct callee of it uses, or 0.
u64 code_find_variable(const struct code_segment *code, u64 elf_addr,
                       bool (*fits)(void *context, u64 elf_addr), void *context);

// The offset of the next instruction from `from` on that may set a register to another one plus
// `addend`, or else the code's size.
u64 code_next_sum(struct bytes code, u64 from, s8 addend);

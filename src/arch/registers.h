// The general registers, numbered as in DWARF. Freestanding. A processor defines:
//
//   struct registers    with `u64 general[REGISTER_COUNT]` and `u64 pc`
//   REGISTER_COUNT      at most 32, since a set of registers is a u32
//   REGISTER_SP, _FP    the stack pointer and the frame pointer
//   REGISTER_BASE       the base pointer: a preserved register that realigned frames count from
//   REGISTER_RESULT     holds the result of a system call
//   REGISTER_VM_PC      the preserved register that an interpreter reserves for its own pc
//   REGISTER_GOROUTINE  the one in which Go keeps the current goroutine
//   SCRATCH_REGISTERS   the set that a function need not preserve
//   RED_ZONE_SIZE       how far below the stack pointer a function may keep data
//   CALL_PUSH_SIZE      how far a call moves the stack pointer: 0 with a link register
//   REGISTER_LINK       that register, or else REGISTER_COUNT
//   USER_ADDRESS_BITS   no address that a program gets unasked has more
//   registers_set_stack_top(registers, address)
//                       says how far the process's addresses reach, by one near the top of its main
//                       stack. The bits above may hold the signature of a return address
#pragma once

#include "arch/select.h"
#include PROCESSOR_REGISTERS_H

enum { HAS_LINK_REGISTER = (int)REGISTER_LINK != REGISTER_COUNT };

_Static_assert(REGISTER_COUNT <= 32, "a set of registers is a u32");

#define ALL_REGISTERS ((u32)((1ULL << REGISTER_COUNT) - 1))

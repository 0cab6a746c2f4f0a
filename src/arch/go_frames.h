// How Go lays out its frames. A `depth` is the value from Go's own table: how far the function has
// moved the stack pointer.
#pragma once

#include "arch/code.h"
#include "arch/rule.h"

// Given where a function's depth first rises, from where on its caller's frame pointer is saved.
// UINT64_MAX if it never is.
u64 go_frame_pointer_saved(const struct code_segment *code, u64 elf_addr, s32 depth);

// `depth` is not negative.
struct unwind_rule go_frame_rule(s32 depth, bool frame_pointer_is_saved);

// For a function that has linked its frame, and is then on another stack.
struct unwind_rule go_switched_rule(s32 depth);

// What a signal handler has put on the stack, beside a return address, to make a call look real.
enum { GO_INJECTED_CALL_BYTES = BY_PROCESSOR(0, 16) };

// Whether the instruction sets the stack pointer in a way that depths do not follow.
bool go_switches_stack(const struct instruction *instruction);

bool go_restores_frame_pointer(const struct instruction *instruction);

// For the instruction after a switch: whether it gives up the link to the stack that was left.
bool go_drops_frame_pointer(const struct instruction *instruction);

// What the kernel program reads of a task's processor state. A processor defines:
//
//   struct saved_registers   the kernel's pt_regs, with at least `pc`, `sp` and `system_call`,
//                            which is negative outside of one
//   struct thread_struct     as much of it as is needed, relocated by BTF
//   BREAKPOINT_ADVANCE       how far the saved pc is past a breakpoint that has trapped
//   INSTRUCTION_SIZE_LIMIT   in bytes
#pragma once

#include "arch/registers.h"

struct saved_registers;
struct thread_struct;

force_inline u64 task_thread_pointer(const struct thread_struct *thread);

// The registers with which a walk starts.
force_inline void saved_walk_registers(const struct saved_registers *saved, struct registers *out);

// The first two arguments of the system call.
force_inline void saved_call_arguments(const struct saved_registers *saved, u64 *out);

force_inline bool saved_in_user_mode(const struct saved_registers *saved);

#include PROCESSOR_KERNEL_H

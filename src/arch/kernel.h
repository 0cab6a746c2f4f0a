// What the kernel program reads of a task's processor state. A processor defines:
//
//   struct saved_registers   the kernel's pt_regs, with at least `pc`, `sp` and `system_call`,
//                            which is negative outside of one
//   struct event_registers   the part of it that the context of a perf event starts with
//   struct thread_struct     as much of it as is needed, relocated by BTF
//   BREAKPOINT_ADVANCE       how far the saved pc is past a breakpoint that has trapped
//   INSTRUCTION_SIZE_LIMIT   in bytes
//   SELF_INTERRUPT_TRACEPOINT  fires in the interrupt that the kernel raises for an irq_work
#pragma once

#include "arch/registers.h"

struct saved_registers;
struct event_registers;
struct thread_struct;

// The other two are what the task has given to set_tid_address() and set_robust_list().
force_inline u64 saved_thread_pointer(const struct thread_struct *thread, u64 tid_address,
                                      u64 robust_list);

// The registers with which a walk starts.
force_inline void saved_walk_registers(const struct saved_registers *saved, struct registers *out);

// The first two arguments of the system call.
force_inline void saved_call_arguments(const struct saved_registers *saved, u64 *out);

force_inline bool event_in_user_mode(const struct event_registers *registers);

#include PROCESSOR_KERNEL_H

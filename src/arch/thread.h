// A thread's registers, from the forms in which the kernel hands them out: ptrace, core files and
// perf events.
#pragma once

#include "arch/registers.h"
#include "base/cursor.h"

struct thread_registers {
    struct registers registers;
    u64 thread_register; // See pthread_id_at().
    s64 system_call;     // The one that it is in or just leaving, or -1.
    bool is_blocked;     // The stop has broken off a wait in it.
    bool is_32_bit;
};

struct named_register {
    const char *name;
    u64 value;
};

// The general registers in the order that debuggers list them, and the pc.
enum { NAMED_REGISTER_COUNT = REGISTER_COUNT + 1 };
struct named_register registers_named(const struct registers *registers, u32 index);

// Of a thread in a ptrace stop. False if it is gone or not stopped.
bool thread_registers_read(u32 tid, struct thread_registers *out);

// Has the system call that such a thread is leaving with EINTR start again, unless a signal handler
// runs first. False if it will not.
bool thread_restart_system_call(u32 tid, const struct thread_registers *registers);

// Adds one of a thread's register sets from a core file, and ignores those that it has no use for.
// `type` is the note's. For NT_PRSTATUS, which comes first, `set` is its `pr_reg`.
void thread_registers_add_set(struct thread_registers *out, u32 type, struct bytes set);

// And then the eight bytes around the pc, where only they show a system call.
void thread_registers_add_code(struct thread_registers *out, u64 code);

// The `sample_regs_user` that asks for the pc and all general registers.
u64 perf_registers_mask(void);

// Reads the registers of a sample whose event had that mask. Returns the set of those that it has,
// which is empty without the pc.
u32 perf_registers_read(struct cursor *in, u64 mask, struct registers *out);

// Whether a sample's user registers show a system call that is under way, or at least one that
// starts or ends a program. perf does not say.
bool perf_registers_in_system_call(const struct registers *registers);

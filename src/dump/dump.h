// A dump: what every thread of a process, live or in a core file, is doing at one moment. All its
// texts are the target's, and need the escapes of the output that they go to. None is NULL unless
// that is said.
#pragma once

#include "analysis/profile.h"
#include "runtime/api/runtime.h"
#include "target/core/core_file.h"
#include "target/proc/lock_wait.h"

struct dump_options {
    enum frames_shown frames;
    size_t value_limit; // How long a local variable's text may get. 0 leaves the variables out.
    bool children;
    bool may_pause;      // A thread may be stopped, where nothing else gives its registers.
    const char *sysroot; // May be NULL.
};

struct dump_frame {
    enum function_kind kind;
    const char *kind_text; // See function_kind_text.
    const char *name;
    const char *file, *short_file; // "" if unknown.
    const char *module;            // "" for a managed frame.
    u32 line;
    const char *source; // The text of that line, or NULL.
    bool is_inlined;
    bool is_entry; // Its caller is not a managed frame of the same entry into the interpreter.
    local_variables locals;
};

struct dump_wait {
    enum lock_kind kind;
    u64 address;
    bool has_timeout;
    const struct dump_thread *owner; // NULL if no thread of the process is known to be that.
    u32 absent_owner;                // A tid that the lock records, and the process does not have.
};

// A task of an event loop, or one with a stack of its own that is on no thread.
struct dump_task {
    u64 address;
    const char *noun; // "Task", "Greenlet", "Goroutine" or "Virtual thread".
    const char *name, *state;
    u32 parent; // The task that waits for it: one more than its index in the thread's, or 0.
    u32 depth;
    vector(struct dump_frame) frames; // Innermost first.
};

struct dump_thread {
    u32 tid;
    u64 pthread_id; // 0 if unknown.
    const char
        *name; // A runtime's if it has one, else the kernel's. "" in a core, which has neither.
    const char *state;
    bool is_active;
    bool holds_gil;
    struct dump_wait wait;
    u32 deadlock; // The number, from 1, of the cycle of waits that it is part of. Else 0.
    // A frame of it that waits for a lock which records no owner, and that lock's title. Else NULL.
    const struct dump_frame *plain_lock_waiter;
    const char *plain_lock;
    bool has_registers; // Only those of a core do.
    struct registers registers;
    const char *problem;              // Why the stack is not whole, or NULL.
    vector(struct dump_frame) frames; // Innermost first.
    vector(struct dump_task) tasks;   // Of the loop that it runs: each, and then its descendants.
};

struct dump_process {
    u32 pid, ppid;
    const char *command, *exe;
    const char *runtime; // The names and versions of its runtimes, or "native".
    struct core_signal signal;
    // Where the thread that took it stood, if the processor raised it and the code can be read.
    // Else NULL.
    const char *faulting_instruction;
    vector(struct dump_thread) threads;
    u32 deadlock_count;
};

// All zeros is an empty one.
struct dump {
    vector(struct dump_process) processes; // Each after its parent.
    vector(const char *) warnings;
    struct interner texts;
};

// Free `out` after a failure too.
must_use struct error *dump_live(u32 pid, const struct dump_options *options, struct dump *out);
must_use struct error *dump_core(const char *path, const struct dump_options *options,
                                 struct dump *out);
void dump_free(struct dump *dump);

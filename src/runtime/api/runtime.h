// What a language runtime gives the rest of stackline: see docs/adding-a-runtime.md.
//
// A runtime is recognised in a file, and attached to each process that maps that file. It walks a
// thread's frames, says where they belong among the native ones, and names them. It returns texts
// and numbers, and knows nothing of processes, engines or recordings.
#pragma once

#include "base/fs/target_root.h"
#include "base/interner.h"
#include "base/map.h"
#include "binary/symbols/symbols.h"
#include "binary/unwind/unwind.h"
#include "target/memory/memory.h"
#include "target/proc/lock_wait.h"
#include "target/proc/system_call.h"
#include "walk/jit_step.h"

struct walk_port;
struct task_ops;

// A file that holds a runtime. The runtime's own struct starts with this. The caller of `probe`
// frees the texts.
struct runtime_file {
    char *title;        // Its name and version.
    char *problem;      // Why its frames cannot be walked, or NULL. Such a file is never attached.
    bool needs_no_walk; // Its native frames are all that there is. It is attached only for its
                        // tasks.
    // Where a part of its code starts that it may map a second time, or 0. That is no new runtime.
    u64 remapped_elf_addr;

    // The caller of `probe` sets these.
    u32 id; // enum runtime_id
    const struct runtime_ops *ops;
    struct runtime_file *next; // In the same file.
};

// A runtime in one process. The runtime's own struct starts with this.
struct runtime {
    struct runtime_config config; // `attach` sets `own`, with no padding left unset.
    bool has_anchors; // Entries have them. Otherwise they are counted off against the eval frames.
    u64 eval_body; // For NATIVE_CALLS_EVAL: an address in the eval function, with its frame built.
    u8 extra_epilogue_depth; // How much deeper than usual the eval function calls without an entry.

    char *problem; // Why it cannot be walked, if `prepare` has found that. `detach` frees it.

    // The caller of `attach` sets this, and the rest of the config.
    const struct runtime_ops *ops;
};

// What a native frame in the runtime's file is to the merge.
enum native_role {
    NATIVE_PLAIN,
    NATIVE_EVAL,      // One for each entry into the interpreter.
    NATIVE_COLLECTOR, // The garbage collector, which gets a frame of its own.
    // It calls the eval function, which may jump to generated code. That code then has its frame.
    NATIVE_CALLS_EVAL,
    NATIVE_NESTS_EVAL, // The eval frame that it calls goes on with the entry outside it.
    NATIVE_SWITCH,     // It switches fibers. Meanwhile the managed frames may be either one's.
    NATIVE_RELINKS,    // At this instruction the managed frames may lead to a former caller.
};

// What code is to the task, if any, that runs inside it.
enum task_role {
    TASK_ROLE_NONE,
    TASK_ROLE_STEPS,  // A coroutine that it calls is a task's.
    TASK_ROLE_LOOP,   // The same, unless a coroutine has called it.
    TASK_ROLE_FORKED, // What it calls runs in a child process, which has left its task behind.
};

// The name of a frame. The texts are the target's bytes, and never NULL.
struct managed_symbol {
    const char *name; // Qualified.
    const char *file;
    const char *short_file; // As reports show it, like pkg/job.py.
    u32 first_line;
    u32 line;     // 0 if it has none.
    u32 variant;  // Tells apart functions that are alike in all the above, as a column does.
    u32 revision; // Changes when the file does. 0 if unknown.
    bool is_coroutine;
    u8 task_role; // enum task_role

    // The rest is for JITs.
    bool is_stub;     // Generated code that is no function of the language. It has only a name.
    bool is_plumbing; // Call machinery, which the default view hides.
    bool is_sleep;    // A wait in it is for a time, though it is built on a lock.
    // That many bytes from its stack pointer on are the frame's own, but may not be set yet. Frames
    // whose return addresses lie there are leftovers.
    u32 unset_bytes;
    const struct managed_symbol *inlined_into;
};

// The three functions of walk/managed.h. They depend on nothing but `own`, and any thread calls
// them.
struct walker_ops {
    void (*begin)(void *walk, struct walk_port *port, const void *own,
                  const struct managed_thread *thread);
    enum managed_step (*step)(void *walk, struct walk_port *port, const void *own,
                              struct managed_frame *out);
    void (*code_spans)(struct walk_port *port, const void *own, const struct managed_frame *frame,
                       struct code_spans *out);

    // Optional. Adds to a map_of(u64, u64) a hint for each thread pointer that the runtime knows.
    void (*list_threads)(struct memory *memory, const void *own, struct map *out);
};

// The three functions of walk/jit_step.h. The same holds for them.
struct stepper_ops {
    void (*begin)(void *stepper, struct walk_port *port, const void *own);
    void (*step)(void *stepper, struct walk_port *port, const void *own,
                 const struct native_walk *walk, enum jit_origin origin, struct jit_step *out);
    enum return_fit (*may_return_to)(const void *stepper, const void *own, u64 word);
    // Most of its code stays as it is while the process lives. Where the memory of a sample's
    // moment is not enough for a step, it is asked again with JIT_FROM_PAST, and declines any other
    // code.
    bool has_lasting_code;
};

// A global interpreter lock. The walk says who has it.
struct gil_ops {
    // Looks for those that exist now. Those found earlier are kept if the process cannot be read.
    void (*find)(struct runtime *runtime, struct memory *memory);
    // Whether a futex is part of one that has been found.
    bool (*has_address)(const struct runtime *runtime, u64 address);
    // The same, from the memory alone. If so, it fills `out`.
    bool (*find_wait)(struct runtime *runtime, struct memory *memory, u64 futex,
                      struct lock_wait *out);
    // The thread pointer behind the `owner` of such a wait, or 0.
    u64 (*read_owner)(const struct runtime *runtime, struct memory *memory, u64 owner);
    const char *taker; // How the names of the native functions that take it begin.
};

// A thread that is blocked on a futex which is none of the C library's locks.
struct blocked_frame {
    const struct futex_wait *futex;
    u64 stack_pointer;
    const struct managed_frame *frame; // Its innermost, or NULL.
    u64 frame_address;
};

// A kind of lock that records no owner, so that a deadlock on it can only be suspected.
struct plain_lock_ops {
    const char *title;
    bool (*is_taken_by)(const char *native_symbol);
    // Whether that line is the program's own, and takes such a lock.
    bool (*is_taken_at)(const char *short_file, const char *source);
};

struct local_variable {
    const char *name;
    const char *value;
    u64 address;
    bool is_argument;
};

typedef vector(struct local_variable) local_variables;

struct locals_request {
    const struct managed_frame *frame;
    u64 frame_address;
    size_t value_limit; // How long a value's text may get.
    struct interner *texts;
};

// A compiler from the runtime's language to native code, whose frames can be led back to the
// source. A map is that of one ELF file. No process is involved.
struct source_map_ops {
    bool (*may_own)(const char *symbol);
    bool (*is_plumbing)(const char *symbol); // One of its helpers that only pass a call on.
    void *(*open)(const char *path, const struct root *root); // Both outlive the map.
    void (*close)(void *map);
    // The texts last as long as the map. A wrapper only passes a call on to code with the same
    // name.
    bool (*lookup)(void *map, const struct symbol_frame *frame, struct managed_symbol *out,
                   bool *is_wrapper);
};

struct runtime_ops {
    // The language of its frames in recordings, in lower case. A command whose name starts with it
    // is expected to run it.
    const char *name;
    const char *command; // Optional: another such start.
    // Its frames are native ones, and its walk yields the thread's labels. It is expected by what a
    // command's file holds, and needs none of the functions that merge and name.
    bool has_only_labels;
    bool is_x86_only; // Elsewhere it is only recognised.

    // NULL if the file does not hold it. Every mapped file is tried, so that must be cheap. Both
    // arguments outlive the result.
    struct runtime_file *(*probe)(struct elf_file *elf, struct unwind_table *unwind);
    void (*free_file)(struct runtime_file *file);
    // Whether a function of that file is the runtime's own call machinery. `symbol` is NULL for one
    // that has no name. Another thread than the collector's may ask.
    bool (*is_plumbing)(const struct runtime_file *file, const char *symbol);

    // `bias` is what the file's addresses are moved by. The file and the process's root folder
    // outlive the result. It reads no memory, since the process may not have run yet.
    struct runtime *(*attach)(struct runtime_file *file, u64 bias, const struct root *root);
    void (*detach)(struct runtime *runtime);
    // Optional. Completes `own` from the process's memory, or sets `problem`. False if the runtime
    // has not got that far yet. It is not walked until then.
    bool (*prepare)(struct runtime *runtime, struct memory *memory);
    // That many words at the start of `own` are 0 or addresses in the runtime's file. The rest is
    // the same wherever the file is mapped.
    u32 address_count;

    // A runtime has either these two, for frames in a chain of its own,
    struct walker_ops walker;
    enum native_role (*classify)(struct runtime *runtime, u64 address);
    // or this, for frames on the native stack. It is then called a JIT.
    const struct stepper_ops *stepper;

    // Names a MANAGED_CODE, from what is remembered of its id and cookie or else from `memory`,
    // which may be of a later moment. False if that very code is not to be had. The texts last
    // until the next call.
    bool (*symbolize)(struct runtime *runtime, struct memory *memory,
                      const struct managed_frame *frame, struct managed_symbol *out);
    // Drops what is remembered of code that has not been named lately.
    void (*forget_unused_code)(struct runtime *runtime);

    // All from here on is optional.

    // Names code of the file that no symbol does, or returns NULL. The text lasts as long as
    // `file`.
    const char *(*name_stripped)(struct runtime_file *file, struct elf_file *elf, u64 elf_addr);
    // Whether the library at that path switches the runtime from one native stack to another.
    bool (*switches_stacks)(const char *path);
    // Whether the function at an address is one of the collector's, for a MANAGED_COLLECTOR.
    bool (*is_in_collector)(struct runtime *runtime, u64 address);
    // Whether a thread at that instruction has published a frame that it may not have filled yet.
    bool (*is_pushing)(struct runtime *runtime, u64 address);
    // Its generated code all runs in frames that hold that many bytes of saved registers, other
    // than the frame pointer, and is called through a pointer from its file.
    u32 jit_frame_size;
    // The program's name for a thread, or NULL. It lasts until the next call.
    const char *(*thread_name)(struct runtime *runtime, struct memory *memory, u64 thread_pointer);
    // It runs one of its threads after another on a kernel thread. A name that is read later may be
    // the next one's, so its walk yields the name.
    bool reuses_threads;
    // Fills `out`, if the thread waits for a lock of the runtime's that records its owner.
    bool (*find_lock_wait)(struct runtime *runtime, struct memory *memory,
                           const struct blocked_frame *blocked, struct lock_wait *out);
    // Appends the variables that are bound, in the code's own order. The thread stands still.
    void (*read_locals)(struct runtime *runtime, struct memory *memory,
                        const struct locals_request *request, local_variables *out);
    const struct gil_ops *gil;
    const struct plain_lock_ops *plain_lock;
    const struct task_ops *tasks;
    const struct source_map_ops *source_maps;
};

// The walk of the frames that a language runtime keeps beside the native stack: what it is given,
// and what it yields. Shared with the kernel.
//
// A runtime NAME supplies a `struct NAME_walk` that starts with a `struct managed_walk`, and three
// freestanding functions over the walk port. `own` is the runtime's part of its config.
//
//     void NAME_walk_begin(struct NAME_walk *, port, own, const struct managed_thread *);
//     enum managed_step NAME_walk_step(struct NAME_walk *, port, own, struct managed_frame *out);
//     void NAME_code_spans(port, own, const struct managed_frame *, struct code_spans *out);
//
// `begin` finds its state as the last walk left it, of any runtime and process. A step does a
// bounded amount of work; the caller owns the loop. The thread stands still, but it may stand
// anywhere, halfway through pushing a frame too.
#pragma once

#include "walk/gil_state.h"
#include "walk/native_frame.h"

enum {
    PROCESS_RUNTIME_LIMIT = 3,
    MANAGED_FRAME_LIMIT = 2 * FRAME_LIMIT, // Of one sample, with the entries.
    MANAGED_WALK_BYTES = 4096,             // The most that a walk's state may take.
    RUNTIME_CONFIG_WORDS = 29,
};

// All that a walk needs to know of one runtime in one process.
struct runtime_config {
    u32 runtime; // enum runtime_id
    u32 reserved;
    // A thread with no native frame in this range has no frame of the runtime's. A JIT has zeros.
    u64 text_start, text_end;
    u64 own[RUNTIME_CONFIG_WORDS];
};
_Static_assert(sizeof(struct runtime_config) == 256, "shared with the kernel");

enum managed_kind {
    MANAGED_CODE,
    // The frames since the last of these belong to one entry into the interpreter. `id` is its
    // anchor: an address in the native frame of that entry, or 0 if it has none.
    MANAGED_ENTRY,
    // The same for an entry that is only half made. The frames before it are leftovers.
    MANAGED_VOID_ENTRY,
    // The same for an innermost entry of one frame, in a runtime that pushes the frame before it
    // calls the eval function. It is left out if that call has not been made yet.
    MANAGED_EARLY_ENTRY,
    // The frame before this is that of a native function, which starts at `id`. It goes just
    // outside that function's native frame, or stays with its entry if a tail call has left none.
    MANAGED_NATIVE_BODY,
    // Only as the last. The frames since the last entry were called from native code. `id` is where
    // the native stack begins: a fiber's has no root that a native walk would know, and a thread's
    // root may lie beyond any copy.
    MANAGED_STACK_TOP,
    // Only as the first, apart from a name. The thread is in the garbage collector. Its frame goes
    // just outside the outermost function that `is_in_collector`, or else just inside the runtime's
    // innermost one.
    MANAGED_COLLECTOR,
    // Only before all others, in a runtime that `reuses_threads`. `id` and `cookie` hold the next
    // bytes of the thread's name, filled up with zeros.
    MANAGED_THREAD_NAME,
    // The frames before it are leftovers if the runtime `is_pushing` at the thread's instruction.
    MANAGED_UNSURE,
    // Only from a JIT's step, which has passed over frames that it cannot read.
    MANAGED_MISSING,
    // Only from a runtime that `has_only_labels`. `id` and `cookie` hold the next bytes of a
    // label's name or value, and `position` says how many.
    MANAGED_LABEL,
    // Only before an entry's first frame, or last. An eval frame may stand here that has given up
    // its frames and is still cleaning up. If fewer are needed, the outer ones count.
    MANAGED_SPARE_EVAL,
    // Only as the last. The frames since the last entry are on other native stacks, and have
    // switched to this one. They go outside its root.
    MANAGED_RESUMERS,
};

// The flags of a text's first MANAGED_LABEL.
enum { MANAGED_LABEL_STARTS_NAME = 1, MANAGED_LABEL_STARTS_VALUE = 2, MANAGED_LABEL_IS_CUT = 4 };

enum { MANAGED_NAME_PIECE = 16, MANAGED_NAME_LIMIT = 8 * MANAGED_NAME_PIECE };

struct managed_frame {
    u64 id;       // Of the code, like the address of its object.
    u64 cookie;   // Tells that code from any other that has the same id earlier or later.
    s32 position; // In the code. Negative for its first line.
    u16 kind;     // enum managed_kind
    u16 flags;    // The runtime's own.
};
_Static_assert(sizeof(struct managed_frame) == 24, "shared with the kernel");

enum managed_end { MANAGED_END_ROOT, MANAGED_END_TOO_DEEP, MANAGED_END_UNREADABLE };

// How the runtime's record of the thread was found.
enum managed_found { FOUND_NONE, FOUND_BY_THREAD_POINTER, FOUND_BY_TID, FOUND_BY_STACK };

// The walk sets `end`, `gil` and `found`, and its loop the rest. All zeros stands for no walk.
struct managed_outcome {
    u16 frame_count;
    u8 runtime; // enum runtime_id
    u8 end;     // enum managed_end
    u8 gil;     // enum gil_state
    u8 found;   // enum managed_found
};
_Static_assert(sizeof(struct managed_outcome) == 6, "shared with the kernel");

// The thread to walk.
struct managed_thread {
    u64 thread_pointer; // 0 if unknown.
    u64 hint;           // What its last walk left, or 0. It may be stale, or another thread's.
    u64 stack_pointer;  // 0 if unknown.
    u64 vm_register;    // REGISTER_VM_PC or Go's own, or 0. Native code may put anything there.
    u32 tid;            // In its own PID namespace.
    u32 in_runtime;     // 0 if its native stack is whole and has no frame in the text range.
};

enum managed_step { STEP_AGAIN, STEP_FRAME, STEP_DONE };

struct managed_walk {
    struct managed_outcome outcome;
    u64 hint; // For this thread's next walk. A new one wakes the recorder, to name the thread.
    u64 frame_address; // Where the runtime keeps the frame that was last yielded.
};

// Memory that is needed to name a frame's code. It is copied when the code is first seen, since the
// process may be gone by the time that names are made.
struct code_span {
    u64 address;
    u64 size;
};

enum { CODE_SPAN_LIMIT = 32, CODE_SPAN_MAX_SIZE = 16384 };

// The caller sets `count` to 0.
struct code_spans {
    u64 count;
    struct code_span items[CODE_SPAN_LIMIT];
    u64 room[128]; // For the runtime's work, since the kernel's stack is small.
};

walk_inline void code_spans_add(struct code_spans *spans, u64 address, u64 size)
{
    spans->items[spans->count++ % CODE_SPAN_LIMIT] =
        (struct code_span){ address, size < CODE_SPAN_MAX_SIZE ? size : CODE_SPAN_MAX_SIZE };
}

// For cookies.
walk_inline u64 hash_word(u64 hash, u64 word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 32;
}

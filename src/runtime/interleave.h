// Puts one runtime's frames of a sample among the native ones.
#pragma once

#include "runtime/api/runtime.h"

struct merge_input {
    const struct native_frame *native; // Innermost first.
    size_t native_count;
    bool native_whole;
    // Of the file whose code is at an address, or "".
    const char *(*path_at)(void *context, u64 address);
    // Where the function that holds an address starts, or 0.
    u64 (*function_at)(void *context, u64 address);
    void *context;
};

enum merged_kind { MERGED_NATIVE, MERGED_MANAGED, MERGED_COLLECTOR };

struct merged_frame {
    u16 kind;    // enum merged_kind
    u16 runtime; // enum runtime_id, of a managed frame.
    u32 index;   // Into the native or the managed frames.
};

typedef vector(struct merged_frame) merged_frames;

// In order of how much is wrong.
enum merge_result {
    MERGE_OK,       // The stack is as whole as the walks were.
    MERGE_OWN_ROOT, // It ends at the start of a fiber, and is whole whatever the native walk says.
    MERGE_CUT,      // The runtime's walk ended early, so the frames outside its end were left out.
    MERGE_MISMATCH, // The walks contradict each other; see give_up() for what is kept.
};

// The frames of one entry into the interpreter.
struct interpreter_entry {
    u32 first, count;
    u64 anchor;
    u32 bodies_end; // No MANAGED_NATIVE_BODY of it is at this index or later.
    u16 kind;       // enum managed_kind, of what ends it.
    u16 spares;     // How many eval frames without an entry come before its own.
};

// All zeros is an empty one.
struct interleaving {
    merged_frames frames; // Innermost first. The native ones are the input's first, none left out.
    size_t unplaced;      // That many of the last lie somewhere beyond the end of the native walk.

    vector(struct interpreter_entry) entries;
    vector(u8) roles; // enum native_role, for each native frame.
};

// Replaces the contents of `out`. `managed` has the frames of `outcome`, innermost first.
enum merge_result interleave_frames(struct runtime *runtime, const struct merge_input *stacks,
                                    const struct managed_frame *managed,
                                    struct managed_outcome outcome, struct interleaving *out);
void interleaving_free(struct interleaving *interleaving);

// CPython: recognising it in a file, naming its frames, and placing them among the native ones.
#pragma once

#include "base/fs/target_root.h"
#include "binary/unwind/unwind.h"
#include "runtime/python/walk/types.h"
#include "target/memory/memory.h"
#include "walk/native_frame.h"

// An ELF file that holds the interpreter.
struct python_file;

// NULL if the file holds none. Cheap for such files, since every mapped file is tried. Both
// arguments must outlive the result.
struct python_file *python_file_recognise(struct elf_file *elf, struct unwind_table *unwind);
void python_file_free(struct python_file *file);

// Like "python 3.11.2" or "python 3.13.1 free-threaded".
const char *python_file_runtime(const struct python_file *file);

// Why its frames cannot be walked, or NULL if they can.
const char *python_file_problem(const struct python_file *file);

// Whether a function of that file is the interpreter's own call machinery. `name` is NULL for one
// that has no symbol.
bool python_file_is_plumbing(const struct python_file *file, const char *name);

// The interpreter in one process.
struct python;

// `bias` is what the file's addresses are moved by. `root` is the process's;
// it and the file must outlive the result. Reads no memory, since the process may
// not have run yet.
struct python *python_attach(struct python_file *file, u64 bias, const struct root *root);

void python_detach(struct python *python);

const struct python_process *python_describe(const struct python *python);

// The texts are UTF-8 as far as the target's were. They are valid until the next python_name_frame.
struct python_name {
    const char *name; // Qualified.
    const char *file;
    const char *short_file; // From the top package on.
    u32 flags;              // The code's co_flags.
    u32 first_line;
    u32 column;   // Of a lambda or a comprehension, from 3.11: see python_lines_column.
    u32 revision; // Of the file: see python_source_revision.
    u32 line;     // 0 for an instruction that has none.
};

// Names a PYTHON_FRAME_CODE, from what is known of its fingerprint or else from `memory`, which may
// be of a later moment. False if that code object is not to be had.
bool python_name_frame(struct python *python, struct memory *memory,
                       const struct python_frame *frame, struct python_name *out);

// Drops the code that has not been named twice since the last call, unless there is little of it.
void python_forget_unused_code(struct python *python);

// The name that the threading module has for that thread, or NULL. Valid until the next call.
const char *python_thread_name(struct python *python, struct memory *memory, u64 pthread_id);

enum joined_kind { JOINED_NATIVE, JOINED_PYTHON, JOINED_COLLECTOR };

// `index` is into the native or the Python frames; JOINED_COLLECTOR is [garbage collection].
struct joined_frame {
    u32 kind;
    u32 index;
};

typedef vector(struct joined_frame) joined_frames;

// The two walks of one sample, both innermost first.
struct python_stacks {
    const struct native_frame *native;
    size_t native_count;
    bool native_whole;
    const struct python_frame *python;
    size_t python_count;
    struct python_outcome outcome;
    // Whether the code at an address belongs to a library that switches stacks, as greenlet does.
    bool (*switches_stacks)(void *context, u64 address);
    void *context;
};

enum join_result {
    JOIN_OK,       // The stack is as whole as the two walks were.
    JOIN_OWN_ROOT, // It ends at the start of a greenlet, and is whole whatever the native walk
                   // says.
    JOIN_CUT,      // The Python walk ended early, so the frames outside its end were left out.
    JOIN_MISMATCH, // The walks contradict each other; only the frames inside of that are kept.
};

// Replaces the contents of `out` with one stack in true order, innermost first.
enum join_result python_join(struct python *python, const struct python_stacks *stacks,
                             joined_frames *out);

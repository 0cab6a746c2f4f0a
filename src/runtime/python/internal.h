// What the files behind python_runtime share.
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "runtime/api/code_cache.h"
#include "runtime/api/runtime.h"
#include "runtime/api/text_range.h"
#include "runtime/python/offsets.h"

// Addresses are the file's own, and 0 for what it lacks.
struct python_file {
    struct runtime_file common;
    struct elf_file *elf;
    struct unwind_table *unwind;
    struct python_row row;
    struct text_range text;
    u64 runtime_addr, interpreters_addr, holder_addr, code_type_addr, code_count_addr;
    u64 gil_pointer_addr; // In 2.7, whose GIL is a semaphore on the heap.

    bool landmarks_found;
    text_ranges eval;      // The eval function, with the parts that were split off it.
    text_ranges collector; // The same for the garbage collector.
};

// detect.c
struct runtime_file *python_probe(struct elf_file *elf, struct unwind_table *unwind);
void python_free_file(struct runtime_file *file);

// internal_frames.c
bool python_is_plumbing(const struct runtime_file *file, const char *name);

// find_eval_loop.c: fills in the landmarks, unless that has been done.
void python_find_landmarks(struct python_file *file);

// Where keys were last found, to be tried first.
struct python_name_hints {
    u64 active; // threading._active
    u64 threading_key, active_key, name_key;
    u64 modules_without_threading; // A hash of what sys.modules looked like when it had none.
};

struct python {
    struct runtime common;
    struct python_file *file;
    u64 bias;
    const struct root *root;
    struct python_config process;

    struct code_cache codes;
    struct map packages;  // Hash of a folder's path -> bool: whether it has an __init__.py.
    struct map revisions; // Hash of a file's path -> u32: see source_revision.

    struct python_name_hints hints;
    struct buffer thread_name;

    text_ranges gils; // At their addresses in the process.
    bool gils_are_fixed;

    // Both are NULL until the first look at its tasks.
    struct asyncio *asyncio;
    struct greenlets *greenlets;
};

static inline struct python *python_of(const struct runtime *runtime)
{
    return (struct python *)runtime;
}

// symbolize.c
bool python_symbolize(struct runtime *runtime, struct memory *memory,
                      const struct managed_frame *frame, struct managed_symbol *out);

// thread_name.c
const char *python_thread_name(struct runtime *runtime, struct memory *memory, u64 pthread_id);

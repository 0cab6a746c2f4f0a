// What the files behind runtime/python/python.h share.
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "runtime/python/offsets.h"
#include "runtime/python/python.h"

struct code_range {
    u64 start, end;
};

typedef vector(struct code_range) code_ranges;

static inline bool code_ranges_hold(const code_ranges *ranges, u64 elf_addr)
{
    for (size_t i = 0; i < ranges->count; i++)
        if (elf_addr >= ranges->items[i].start && elf_addr < ranges->items[i].end)
            return true;
    return false;
}

// Addresses are the file's own, and 0 for what it lacks.
struct python_file {
    struct elf_file *elf;
    struct unwind_table *unwind;
    char *runtime;
    char *problem;
    struct python_row row;
    struct code_range text;
    u64 runtime_addr, interpreters_addr, holder_addr, code_type_addr;

    bool landmarks_found;
    code_ranges eval;      // The eval function, with the parts that were split off it.
    code_ranges collector; // The same for the garbage collector.
};

// Fills in the landmarks, unless that has been done.
void python_find_landmarks(struct python_file *file);

// Where keys were last found, to be tried first.
struct python_name_hints {
    u64 active; // threading._active
    u64 threading_key, active_key, name_key;
    u64 modules_without_threading; // A hash of what sys.modules looked like when it had none.
};

// The Python frames of one entry into the interpreter.
struct python_entry {
    u32 first, count;
    u64 marker;
    bool is_void;
};

struct python {
    struct python_file *file;
    u64 bias;
    const struct root *root;
    struct python_process process;

    struct map codes; // See python.c.
    size_t code_bytes;
    struct map packages;  // Hash of a folder's path -> bool: whether it has an __init__.py.
    struct map revisions; // Hash of a file's path -> u32: see python_source_revision.

    struct python_name_hints hints;
    struct buffer thread_name;

    code_ranges gils; // At their addresses in the process.
    bool gils_are_fixed;

    vector(struct python_entry) entries; // Room for the join.
};

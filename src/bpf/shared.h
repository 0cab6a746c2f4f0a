// All that the kernel program and user space share: the tables that go in, and the records that
// come out. docs/architecture.md explains how they are used.
#pragma once

#include "walk/native_frame.h"
#include "walk/python_types.h"
#include "walk/rule.h"

enum {
    PAGE_BITS = 12,
    PAGE_BYTES = 1 << PAGE_BITS,
    PID_LIMIT = 1 << 22,
    RULE_LIMIT = 1 << 14,
    POOL_WORDS = 1 << 21,
    PROCESS_LIMIT = 1 << 14,
    PROCESS_MAPPING_LIMIT = 1 << 11,
    SEEN_CODE_SLOTS = 1 << 16,
    THREAD_HINT_SLOTS = 1 << 14,
    KERNEL_FRAME_LIMIT = 127,
    PYTHON_ENTRY_LIMIT = 2 * FRAME_LIMIT, // Frames and markers.
};

enum scope { SCOPE_FOLLOWED, SCOPE_CGROUP, SCOPE_SYSTEM };

// Set before the program is loaded.
struct settings {
    u32 scope;            // enum scope
    u32 pid_namespace;    // The inode number of the recorder's, or 0 for the outermost.
    u64 ring_wake_bytes;  // Wake the reader when this much is waiting.
    u64 ring_stack_bytes; // Copy no stack when this much is, and so keep room for samples.
};

// Values of `directory` that are no place in the pool.
enum { DIRECTORY_NO_RULES = 1, DIRECTORY_GENERATED_CODE = 2, POOL_FIRST_WORD = 4 };

// The directory has a word for each page of the mapping: 0 until its rows are loaded, then where
// they are in the pool. There, a count comes first, then rows of (offset in page << 16 | rule).
struct kernel_mapping {
    u64 start;
    u32 pages;
    u32 directory;
};
_Static_assert(sizeof(struct kernel_mapping) == 16, "shared with the kernel");

// The value of the map of processes. What it points to in the pool never changes within an epoch.
struct kernel_process {
    u64 as_of_ns; // It reflects the mapping events up to here.
    u32 epoch;
    u32 mappings; // In order of address.
    u32 mapping_count;
    u32 python; // A struct python_process, or 0.
};
_Static_assert(sizeof(struct kernel_process) == 24, "shared with the kernel");

// Mapped into both sides.
struct shared_tables {
    u32 epoch; // Goes up when the pool is emptied, which voids every kernel_process.
    u32 reserved;
    u64 lost_samples;
    u64 followed[PID_LIMIT / 64];        // One bit for each pid.
    u64 seen_code[SEEN_CODE_SLOTS];      // Hashes of the code objects that were sent.
    u64 known_states[THREAD_HINT_SLOTS]; // By tid.
    struct unwind_rule rules[RULE_LIMIT];
    u32 pool[POOL_WORDS + 128]; // The excess lets the verifier see that a struct at any word fits.
};
_Static_assert(sizeof(struct python_process) <= 128 * sizeof(u32), "fits in the excess");

enum record_kind { RECORD_SAMPLE, RECORD_COPY, RECORD_EXEC };

struct record_header {
    u32 kind; // enum record_kind
    u32 cpu;
    u64 time_ns;
};

enum sample_flag {
    SAMPLE_KERNEL_THREAD = 1,
    SAMPLE_TABLES_CHANGED = 2, // The pool was emptied during the walk.
    SAMPLE_WALKED_PYTHON = 4,
};

// After it come its native frames, its Python frames and its kernel addresses, each innermost
// first. If `native_status` is NATIVE_MORE, the tables lacked something: a struct native_walk
// comes last, for user space to go on from.
struct sample_record {
    struct record_header header;
    u64 tables_as_of_ns; // 0 if the process had none.
    u64 thread_pointer;
    u32 pid, tid;
    u32 inner_pid, inner_tid;
    u32 uid;
    struct python_outcome python;
    u16 native_count, python_count, kernel_count;
    u8 native_status; // enum native_status
    u8 flags;         // enum sample_flag
    char comm[16];
};
_Static_assert(sizeof(struct sample_record) == 80, "shared with the kernel");

// Target memory for the next sample of that CPU, which has the same time. The bytes follow.
struct copy_record {
    struct record_header header;
    u64 address;
};

// What /proc may no longer have by the time user space looks.
struct exec_record {
    struct record_header header;
    u32 pid, inner_pid;
    u32 arguments_size;
    u32 reserved;
    char cgroup[128]; // The last part of its path.
    char arguments[4096];
};

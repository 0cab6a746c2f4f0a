// What `doctor` finds out, by trying.
#pragma once

#include "base/vector.h"
#include "record/select_engine.h"

// Starts that engine and stops it at once: on the process, or with 0 on a child that never runs.
// NULL if it works.
must_use struct error *diagnosis_try_engine(enum engine engine, u32 pid);

struct diagnosed_file {
    char *path;
    char *problem;                                // Why it cannot be used at all, or NULL.
    bool has_unwind_data, has_symbols, has_lines; // In itself; the symbols beyond the exported.
};

struct diagnosed_process {
    u32 pid, inner_pid, uid, thread_count;
    char *exe, *command, *runtime; // Never NULL.
    char *runtime_problem;         // Why the frames of a runtime cannot be had, or NULL.
    bool has_generated_code, has_walked_runtime;
    vector(struct diagnosed_file) files;
};

// All zeros may be freed too.
void diagnosis_examine(u32 pid, struct diagnosed_process *out);
void diagnosed_process_free(struct diagnosed_process *process);

// What the readers of the perf rings must know of a process to read it at once. The collector's
// thread keeps it up to date, a moment behind the process.
#pragma once

#include <pthread.h>

#include "collect/process/process.h"
#include "engine/perf_event/ring.h"
#include "runtime/registry.h"

struct live_program {
    bool is_wanted; // Its threads are to be read.
    bool is_go;
    struct runtime_configs runtimes;
    u64 exec_ns;
};

// A runtime as it was last described, by which it is recognised in a process that has not
// been.
struct known_runtime {
    char *path;
    u64 code_start, code_size; // Of its mapping.
    struct runtime_config config;
};

struct live_programs {
    const struct perf_rings *news; // What the collector has yet to hear of processes.
    bool wants_all;

    pthread_rwlock_t lock;
    struct map by_pid;
    size_t wanted_count;
    u64 wanted_until_ns; // One such process is often followed by another.
    struct known_runtime known[RUNTIME_COUNT];
};

void live_programs_init(struct live_programs *programs, const struct perf_rings *news,
                        bool wants_all);
void live_programs_free(struct live_programs *programs);

void live_programs_set(struct live_programs *programs, const struct process *process,
                       bool is_wanted);
void live_programs_remove(struct live_programs *programs, u32 pid);

bool live_programs_are_wanted(struct live_programs *programs);

// As last described. It may be out of date, so whoever uses it must pass the stamp of its runtimes
// on.
struct live_program live_programs_find(struct live_programs *programs, u32 pid);

// The same, but while the collector is behind, it looks in the thread's maps for runtimes.
struct live_program live_programs_probe(struct live_programs *programs, u32 pid, u32 tid);

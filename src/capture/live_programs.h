// What the readers of the perf rings must know of a process to read it at once. The collector's
// thread keeps it up to date, a moment behind the process.
#pragma once

#include <pthread.h>

#include "capture/process.h"

struct live_program {
    bool is_wanted; // Its threads are to be read.
    bool is_go;
    struct python_process python; // All zeros if it runs none.
};

struct live_programs {
    pthread_rwlock_t lock;
    struct map by_pid;
    size_t wanted_count;
    struct live_program guess; // For the child of a fork that has not been announced yet.
};

void live_programs_init(struct live_programs *programs);
void live_programs_free(struct live_programs *programs);

void live_programs_set(struct live_programs *programs, const struct process *process,
                       bool is_wanted);
void live_programs_remove(struct live_programs *programs, u32 pid);

bool live_programs_are_wanted(struct live_programs *programs);

// It may be out of date or a guess, so whoever uses it must pass its python_stamp on.
struct live_program live_programs_find(struct live_programs *programs, u32 pid);

// Tells the interpreter that frames were read for from any other. 0 for none.
u64 python_stamp(const struct python_process *python);

// The language runtimes that a process has mapped. Of each kind, the first counts for as long as it
// is there.
#pragma once

#include "collect/process/address_space.h"
#include "runtime/runtime_set.h"

struct hosted_runtime {
    struct module *module;
    struct runtime_file *file;
    u64 bias;
    struct runtime *instance; // NULL if it has neither frames nor tasks that can be read.
    bool is_pending;          // It has yet to be prepared.
};

// One that is only named must not take the place of one that is walked.
enum { HOSTED_RUNTIME_LIMIT = PROCESS_RUNTIME_LIMIT + 2 };

struct hosted_runtimes {
    struct hosted_runtime items[HOSTED_RUNTIME_LIMIT];
    u32 count;
    struct runtime_set walkable;
    char *titles; // With commas between them.
};

struct process;

// For a mapping that the process now has. True if its runtimes have changed.
bool process_host_runtimes(struct process *process, const struct mapping *mapping, u64 time_ns);
// Prepares those that are pending. True if its runtimes have changed.
bool process_prepare_runtimes(struct process *process, struct memory *memory);
void process_inherit_runtimes(struct process *process, const struct process *parent);
void process_drop_runtimes(struct process *process);

// A bit for the id of each that is walked, or may come to be.
u32 process_runtime_mask(const struct process *process);

// Goes through those that have tasks, walked or not, and ends with NULL. Start with 0.
struct runtime *process_runtime_with_tasks(const struct process *process, u32 *next);

// Their names and versions, or "native".
const char *process_runtime_titles(const struct process *process);

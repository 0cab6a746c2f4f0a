// Samples the suspended tasks of all processes that have such, which run on meanwhile.
//
// A round takes time in proportion to the number of tasks, and no event is drained during it. So
// the dearer a round, the later the next, and each sample weighs the time since the one before.
#pragma once

#include "collect/process/process_table.h"
#include "collect/stack/symbolizer.h"
#include "runtime/api/tasks.h"
#include "target/memory/cached_memory.h"

// All zeros is a new one.
struct task_sampler {
    u64 due_ns; // Of the next round.
    u64 rounds, last_cost_ns;
    u64 lost_samples; // In this round.
    struct cached_memory pages;
    struct task_list tasks;
    u32_vector stacks; // For each task in turn: the stack under it, and that up to each frame.
};

struct task_source task_source_of(struct process *process, struct memory *memory,
                                  struct memory *cached);

void task_sampler_free(struct task_sampler *sampler);

// Takes a round, if one is due. Returns how many samples had no thread to go to.
u64 task_sampler_run(struct task_sampler *sampler, struct process_table *processes,
                     struct symbolizer *symbolizer);

// Gives the collector's form to the stacks in one of perf's samples.
#pragma once

#include "collect/collector_samples.h"
#include "engine/perf_data/perf_sample.h"
#include "engine/perf_data/recorded_kernel.h"
#include "target/memory/copied_memory.h"

struct sample_stacks {
    const struct recorded_kernel *recorded_kernel;
    bool kernel_names_lost;

    u64_vector kernel;
    vector(struct native_frame) user;
    struct native_walk walk;
    struct copied_memory stack;
};

struct sample_stacks sample_stacks_new(const struct recorded_kernel *kernel);
void sample_stacks_free(struct sample_stacks *stacks);

// Sets the stack fields of `out`, which are valid until the next call. `misc` is the record's.
void sample_stacks_fill(struct sample_stacks *stacks, const struct perf_event_attr *attr, u16 misc,
                        const struct perf_data_sample *sample, struct raw_sample *out);

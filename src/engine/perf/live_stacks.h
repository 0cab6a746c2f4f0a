// Completes a perf sample from the memory of its thread, which has been preempted where the sample
// met it: with all of its stack, and its managed frames. For one reader's thread.
#pragma once

#include "engine/event_queue.h"
#include "engine/perf/live_programs.h"
#include "target/memory/prefetching_memory.h"

// All zeros is a new one.
struct live_stacks {
    struct map threads;
    u64 next_sweep_ns;
    struct prefetching_memory *cache;
    struct remote_memo *memo;
    struct copied_memory copies;
};

void live_stacks_free(struct live_stacks *stacks);

// Returns a new sample, or NULL if the thread has left the sample's CPU, or its stack must match
// and does not. That it has not run on that CPU either is for the caller to check.
struct taken_sample *live_stacks_read(struct live_stacks *stacks,
                                      const struct live_program *program,
                                      const struct taken_sample *sample, bool must_match);

// For such a sample that is going to the collector: adds what it takes to name its frames. True if
// the collector should hear of it at once.
bool live_stacks_accept(struct live_stacks *stacks, struct taken_sample *sample);

// Whether the kernel's copy is known to hold all of the sample's stack.
bool live_stacks_copy_is_whole(const struct live_stacks *stacks, const struct taken_sample *sample);

// Forgets the threads that have had no sample lately.
void live_stacks_sweep(struct live_stacks *stacks, u64 now_ns);

// Completes a perf sample from the memory of its thread, which has been preempted where the sample
// met it: with all of its stack, and its Python frames. For one reader's thread.
#pragma once

#include "capture/event_queue.h"
#include "capture/live_programs.h"
#include "target/page_cache.h"

// All zeros is a new one.
struct live_stacks {
    struct map threads;
    u64 next_sweep_ns;
    struct page_cache *cache;
    struct copied_memory copies;
};

void live_stacks_free(struct live_stacks *stacks);

// Returns a new sample, or NULL if the thread's stack has changed or it has left the sample's CPU.
// That it has not run on that CPU either is for the caller to check. Sets *is_news if the collector
// should hear of the sample at once.
struct taken_sample *live_stacks_complete(struct live_stacks *stacks,
                                          const struct live_program *program,
                                          const struct taken_sample *sample, bool *is_news);

// The thread's last completed sample will not reach the collector.
void live_stacks_retract(struct live_stacks *stacks, u32 tid);

// Whether the kernel's copy alone is likely to hold only a part of that thread's stack.
bool live_stacks_outgrow_copy(const struct live_stacks *stacks, u32 tid);

// Forgets the threads that have had no sample lately.
void live_stacks_sweep(struct live_stacks *stacks, u64 now_ns);

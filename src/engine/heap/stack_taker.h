// Copies the native stack and the managed frames of a thread that has posted a request, and stands
// still. For one process, and one thread of ours.
#pragma once

#include "engine/event_queue.h"
#include "heap/layout.h"
#include "runtime/registry.h"
#include "target/memory/prefetching_memory.h"

struct stack_taker {
    u32 pid, inner_pid;
    bool was_refused;
    u64 main_top;
    u64 code_digest;
    struct runtime_configs runtimes;
    struct map threads; // By the id that they know themselves.
    struct map copied_code;
    struct prefetching_memory *cache;
};

struct stack_taker stack_taker_new(u32 pid, u32 inner_pid);
void stack_taker_free(struct stack_taker *taker);

void stack_taker_describe(struct stack_taker *taker, const struct runtime_configs *runtimes);

// The id that we know the thread by, or 0 if the process has no such thread.
u32 stack_taker_find_thread(struct stack_taker *taker, u32 inner_tid);

// Whether code has been mapped or unmapped since this was last asked.
bool stack_taker_sees_new_code(struct stack_taker *taker, u32 tid);

// For a thread that has just been found. The caller owns the result, which is NULL if nothing could
// be read.
struct taken_sample *stack_taker_take(struct stack_taker *taker,
                                      const struct heap_request *request);

// Managed code is copied only once. This says that a sample has not reached the collector.
void stack_taker_forget_code(struct stack_taker *taker);

// Chooses the samples. Each thread counts bytes down from a draw of an exponential distribution,
// and the allocation that reaches 0 is sampled. A hook goes:
//
//     uint64_t left = heap_hold();
//     void *block = next_malloc(size);
//     heap_count(left, block, size);
//
// In between the countdown is out of reach, so an allocator that is built on another is counted
// once.
#pragma once

#include "heap/live_set.h"

#pragma GCC visibility push(hidden)

struct heap_thread {
    uint64_t left_bytes; // 0 until the first draw.
    uint64_t random;
};

extern __thread __attribute__((tls_model("initial-exec"))) struct heap_thread heap_thread;

bool heap_is_sampling(void);

// The slow halves of what follows.
uint64_t heap_first_draw(void);
void heap_sample(uint64_t left_bytes, enum heap_record_kind kind, void *block, size_t size);
void heap_report_free(uint32_t slot);

// Reports the free of whatever has been sampled in that range.
void heap_report_unmap(void *start, size_t size);

// Only the first call counts.
void heap_report_shutdown(void);

// With a new recorder. False if that cannot be reached.
bool heap_sampler_restart(void);

// For good, and before the process restricts its system calls.
void heap_sampler_stop(void);
void heap_sampler_forked(void);

// The quickest way, for an allocation that goes through no other hook. If this is true it has been
// counted, and is no sample.
static inline bool heap_passes(size_t size)
{
    if (unlikely(size >= heap_thread.left_bytes))
        return false;
    heap_thread.left_bytes -= size;
    return true;
}

static inline uint64_t heap_hold(void)
{
    uint64_t left_bytes = heap_thread.left_bytes;
    if (unlikely(!left_bytes))
        left_bytes = heap_first_draw();
    heap_thread.left_bytes = UINT64_MAX;
    return left_bytes;
}

// `block` is NULL if the allocation has failed.
static inline void *heap_count_as(enum heap_record_kind kind, uint64_t left_bytes, void *block,
                                  size_t size)
{
    if (likely(size < left_bytes))
        heap_thread.left_bytes = left_bytes - size;
    else
        heap_sample(left_bytes, kind, block, size);
    return block;
}

static inline void *heap_count(uint64_t left_bytes, void *block, size_t size)
{
    return heap_count_as(HEAP_RECORD_ALLOCATE, left_bytes, block, size);
}

// Before a block is freed or resized, since another thread may get its address at once. Returns its
// slot, or 0 if it is no sample.
static inline uint32_t heap_detach(const void *block)
{
    return unlikely(heap_set_may_hold(block)) ? heap_set_detach(block) : 0;
}

static inline void heap_forget(const void *block)
{
    uint32_t slot = heap_detach(block);
    if (slot)
        heap_report_free(slot);
}

// A resize is a free and an allocation, unless it fails.
static inline void *heap_count_resize(uint64_t left_bytes, uint32_t slot, const void *old,
                                      void *block, size_t size)
{
    if (unlikely(slot) && (block || !size))
        heap_report_free(slot);
    else if (unlikely(slot))
        heap_set_reattach(slot, old);
    return heap_count(left_bytes, block, size);
}

// An allocation of so many bytes fails.
static inline size_t heap_product(size_t count, size_t size)
{
    size_t product;
    return __builtin_mul_overflow(count, size, &product) ? SIZE_MAX : product;
}

#pragma GCC visibility pop

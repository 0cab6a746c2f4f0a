// What belongs to one process. The kernel clears it in the child of any kind of fork, which so
// starts with no sampled blocks, and gets a channel of its own when it first needs one.
#pragma once

#include "heap/library.h"
#include "heap/processor.h"

enum {
    HEAP_FILTER_SIZE = 1 << 18,
    HEAP_FILTER_SHIFT = 10,
    HEAP_SIZE_CLASSES = 16,
};

struct heap_process {
    // How many sampled blocks start in each KiB of address space, modulo its size. Neighbours share
    // a count, so that a run of frees stays in one line of the cache.
    uint8_t filter[HEAP_FILTER_SIZE];

    uint32_t pid; // By which the child of a vfork knows that all this is not its own.
    bool has_ended;
    bool has_shut_down;
    uint64_t mapped_start, mapped_end; // Around all mappings that have been sampled.
    uint64_t paid_until_ns[HEAP_SIZE_CLASSES];

    struct heap_channel *channel;
    uint32_t recorder_pid; // 0 if it is outside our PID namespace.
    uint32_t last_ticket;
    uint64_t unsent_samples;   // From before there was a channel.
    uint64_t silent_heartbeat; // 1 more than the one at which we last gave up waiting, or 0.
    uint64_t next_wait_ns;
    uint32_t vain_waits;
} __attribute__((aligned(HEAP_PAGE_BYTES_MAX)));

extern __attribute__((visibility("hidden"))) struct heap_process heap_process;

static inline uint8_t *heap_filter_count(const void *block)
{
    return &heap_process.filter[((uintptr_t)block >> HEAP_FILTER_SHIFT) % HEAP_FILTER_SIZE];
}

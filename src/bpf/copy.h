// Sends target memory to user space, page by page: a read that meets a missing page fails whole.
#pragma once

#include "bpf/maps.h"

enum {
    STACK_COPY_LIMIT = 1 << 20,
    UNKNOWN_STACK_COPY_BYTES = 32 << 10,
    STACK_SIZE_LIMIT = 1 << 28,
};

static long copy_page(u32 index, u32 *cpu)
{
    struct scratch *scratch = scratch_of(*cpu);
    if (!scratch || scratch->copy_next >= scratch->copy_end)
        return 1;
    u64 address = scratch->copy_next;
    u64 size = PAGE_BYTES - address % PAGE_BYTES;
    if (size > scratch->copy_end - address)
        size = scratch->copy_end - address;
    scratch->copy_next += size;
    opaque(size);
    if (size > PAGE_BYTES)
        return 1;

    if (bpf_probe_read_user(scratch->copy_bytes, size, (const void *)address))
        return 0;
    scratch->copy.header = scratch->sample.header;
    scratch->copy.header.kind = RECORD_COPY;
    scratch->copy.address = address;
    bpf_ringbuf_output(&ring, &scratch->copy, sizeof(scratch->copy) + size, BPF_RB_NO_WAKEUP);
    return 0;
}

__noinline int copy_range(u32 cpu, u64 address, u64 size)
{
    struct scratch *scratch = scratch_of(cpu);
    if (!scratch)
        return 0;
    scratch->copy_next = address;
    scratch->copy_end = address + size;
    bpf_loop(STACK_COPY_LIMIT / PAGE_BYTES + 1, copy_page, &cpu, 0);
    return 0;
}

// The main stack ends at start_stack, and a thread's where its C library put the thread pointer.
// Those can have holes, where large locals were never touched. Of any other stack, such as a
// coroutine's, nothing is known.
walk_inline void copy_stack(u32 cpu, u64 sp, u64 main_stack_top, u64 thread_pointer)
{
    if (bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > settings.ring_stack_bytes)
        return;
    u64 size = thread_pointer - sp;
    if (size > main_stack_top - sp)
        size = main_stack_top - sp;

    if (size >= STACK_SIZE_LIMIT)
        size = UNKNOWN_STACK_COPY_BYTES;
    if (size > STACK_COPY_LIMIT)
        size = STACK_COPY_LIMIT;
    copy_range(cpu, sp - RED_ZONE_SIZE, size + 2 * RED_ZONE_SIZE);
}

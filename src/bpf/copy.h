// Sends target memory to user space, in aligned blocks that are no larger than any page: a read
// that meets a missing page fails whole.
#pragma once

#include "bpf/task.h"

enum {
    STACK_COPY_LIMIT = 1 << 20,
    UNKNOWN_STACK_COPY_BYTES = 32 << 10,
    STACK_SIZE_LIMIT = 1 << 28,
    SIGNAL_FRAME_LIMIT = 16 << 10, // With every register that a processor has today.
    FRAME_POINTERS_LIMIT = 64,
};

walk_inline bool ring_has_room_for_copies(void)
{
    return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) <= settings.ring_stack_bytes;
}

static long copy_block(u32 index, u32 *cpu)
{
    struct scratch *scratch = scratch_of(*cpu);
    if (!scratch || scratch->copy_next >= scratch->copy_end)
        return 1;
    u64 address = scratch->copy_next;
    u64 size = COPY_BLOCK_BYTES - address % COPY_BLOCK_BYTES;
    if (size > scratch->copy_end - address)
        size = scratch->copy_end - address;
    scratch->copy_next += size;
    opaque(size);
    if (size > COPY_BLOCK_BYTES)
        return 1;

    if (!port_read(&scratch->port, address, scratch->copy_bytes, size))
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
    bpf_loop(STACK_COPY_LIMIT / COPY_BLOCK_BYTES + 1, copy_block, &cpu, 0);
    return 0;
}

// The main stack ends at start_stack, and a thread's where its C library put the thread pointer.
// Those can have holes, where large locals were never touched. Of any other stack, such as a
// coroutine's, nothing is known.
walk_inline u64 stack_size_from(u64 sp, struct task_struct *task)
{
    u64 size = task_thread_pointer(task) - sp;
    u64 main_size = BPF_CORE_READ(task, mm, start_stack) - sp;
    if (size > main_size)
        size = main_size;

    if (size >= STACK_SIZE_LIMIT)
        return UNKNOWN_STACK_COPY_BYTES;
    return size < STACK_COPY_LIMIT ? size : STACK_COPY_LIMIT;
}

// The kernel's frame near the top of a signal stack is known by its record of that stack.
static long seek_signal_context(u32 index, u32 *cpu)
{
    struct scratch *scratch = scratch_of(*cpu);
    if (!scratch)
        return 1;
    struct stack_search *search = &scratch->search;
    u64 word = 0;
    search->next -= 16;
    if (!port_read_word(&scratch->port, search->next + SIGNAL_STACK_OFFSET, &word))
        return 1;
    if (word != search->start)
        return 0;
    u64 slot = search->next + signal_sp_offset();
    port_read_word(&scratch->port, slot, &search->other_sp);
    return 1;
}

// Go keeps its chain of frame pointers from the system stack to the goroutine's. In other code the
// register can hold anything, so the far end must look like a frame too.
static long seek_other_frames(u32 index, u32 *cpu)
{
    struct scratch *scratch = scratch_of(*cpu);
    if (!scratch)
        return 1;
    struct stack_search *search = &scratch->search;
    u64 frame = search->next;
    if (!port_read_word(&scratch->port, frame, &search->next))
        return 1;
    if (frame - search->start < search->size)
        return 0;
    if (search->next - frame < UNKNOWN_STACK_COPY_BYTES)
        search->other_sp = frame;
    return 1;
}

// Copies the stack that the walk has stopped in, and the one that it was entered from, if any.
__noinline int copy_stack(u32 cpu)
{
    struct scratch *scratch = scratch_of(cpu);
    if (!scratch || !ring_has_room_for_copies())
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    struct stack_search *search = &scratch->search;
    u64 sp = scratch->native.registers.general[REGISTER_SP];
    u64 size = stack_size_from(sp, task);
    u64 signal_top = task->sas_ss_sp + task->sas_ss_size;

    if (sp >= task->sas_ss_sp && sp < signal_top) {
        size = signal_top - sp;
        *search = (struct stack_search){ .start = task->sas_ss_sp,
                                         .next = (signal_top - SIGNAL_CONTEXT_OFFSET) & ~15ULL };
        bpf_loop(SIGNAL_FRAME_LIMIT / 16, seek_signal_context, &cpu, 0);
    } else {
        *search = (struct stack_search){ .start = sp,
                                         .size = size,
                                         .next = scratch->native.registers.general[REGISTER_FP] };
        bpf_loop(FRAME_POINTERS_LIMIT, seek_other_frames, &cpu, 0);
    }
    copy_range(cpu, sp - RED_ZONE_SIZE, size + 2 * RED_ZONE_SIZE);
    sp = search->other_sp;
    if (sp)
        copy_range(cpu, sp - RED_ZONE_SIZE, stack_size_from(sp, task) + 2 * RED_ZONE_SIZE);
    return 0;
}

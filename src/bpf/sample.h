// Walks the current task's stacks into a CPU's working memory, and sends them.
#pragma once

#include "bpf/runtimes.h"

walk_inline void load_process(struct scratch *scratch, struct shared_tables *tables)
{
    const struct kernel_process *process = bpf_map_lookup_elem(&processes, &scratch->sample.pid);
    if (process)
        scratch->process = *process;
    if (!process || scratch->process.epoch != tables->epoch)
        scratch->process = (struct kernel_process){ 0 };
    scratch->sample.tables_as_of_ns = scratch->process.as_of_ns;

    scratch->frame_limit = FRAME_LIMIT;
    scratch->text_start = scratch->text_end = 0;
    // The native walk watches one range of code, so with several runtimes each is asked.
    scratch->in_runtime = scratch->process.runtime_count > 1;
    if (scratch->process.runtime_count) {
        const struct runtime_config *first = pool_at(tables, scratch->process.runtimes);
        scratch->frame_limit = INTERPRETER_FRAME_LIMIT;
        scratch->text_start = first->text_start;
        scratch->text_end = first->text_end;
    }
}

__noinline int walk_user_stacks(u32 cpu)
{
    struct scratch *scratch = scratch_of(cpu);
    struct shared_tables *tables = shared_tables();
    if (!scratch || !tables)
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    struct sample_record *sample = &scratch->sample;

    load_process(scratch, tables);
    port_forget_words(&scratch->port);
    begin_native_stack(scratch, task);
    if (scratch->process.runtime_count) {
        port_forget_heaps(&scratch->port);
        u64 start_ns = task->pid == task->tgid ? task->start_time
                                               : BPF_CORE_READ(task, group_leader, start_time);
        scratch->managed.image_hash =
            hash_word(hash_word(start_ns, task->self_exec_id), sample->pid);
    }
    if (!has_steppers() && scratch->process.mapping_count)
        loop_over_native_frames(cpu);
    else if (has_steppers() && !walk_with_steps(scratch, tables, cpu) &&
             scratch->process.mapping_count)
        walk_native_frames(cpu);
    for (u32 slot = 0; slot < PROCESS_RUNTIME_LIMIT && slot < scratch->process.runtime_count;
         slot++)
        walk_managed_stack(cpu, slot);
    if (sample->tables_as_of_ns && scratch->process.epoch != *(volatile u32 *)&tables->epoch)
        sample->flags |= SAMPLE_TABLES_CHANGED;

    if (sample->native_status == NATIVE_MORE) {
        copy_stack(cpu);
        copy_unknown_code(scratch, cpu);
        scratch->wake_reader = 1;
    }
    return 0;
}

walk_inline void add_kernel_stack(struct scratch *scratch, void *context)
{
    u64 *addresses = payload_room(scratch, KERNEL_FRAME_LIMIT * sizeof(u64));
    if (!addresses)
        return;
    long size = bpf_get_stack(context, addresses, KERNEL_FRAME_LIMIT * sizeof(u64), 0);
    if (size <= 0)
        return;
    scratch->sample.kernel_count = (u64)size / sizeof(u64);
    scratch->payload_size += size;
}

// Returns 1 if it was lost.
__noinline int send_sample(u32 cpu)
{
    struct scratch *scratch = scratch_of(cpu);
    struct shared_tables *tables = shared_tables();
    if (!scratch || !tables)
        return 0;
    struct native_walk *resume = payload_room(scratch, sizeof(*resume));
    if (resume && scratch->sample.native_status == NATIVE_MORE) {
        // A call is less for the verifier to check than an assignment of this size.
        bpf_probe_read_kernel(resume, sizeof(*resume), &scratch->native);
        scratch->payload_size += sizeof(*resume);
    }

    // Waking the reader costs ten times as much as the record, so it mostly comes by itself.
    bool wake = scratch->wake_reader ||
                bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > settings.ring_wake_bytes;
    scratch->sent = scratch->sample;
    u64 size = scratch->payload_size;
    opaque(size);
    if (size <= PAYLOAD_BYTES &&
        !bpf_ringbuf_output(&ring, &scratch->sent, sizeof(scratch->sent) + size,
                            wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
        return 0;
    __sync_fetch_and_add(&tables->lost_samples, 1);
    return 1;
}

// What a sample says of its task.
#pragma once

#include "arch/tls.h"
#include "bpf/selection.h"

walk_inline u64 task_thread_pointer(struct task_struct *task)
{
    // Read as numbers, since the verifier would let no sum with a pointer pass.
    return saved_thread_pointer(&task->thread,
                                PTHREAD_BELOW_MAX ? (u64)BPF_CORE_READ(task, clear_child_tid) : 0,
                                PTHREAD_BELOW_MAX ? (u64)BPF_CORE_READ(task, robust_list) : 0);
}

walk_inline void describe_task(struct sample_record *sample, struct task_struct *task, u64 time_ns)
{
    struct inner_ids inner = task_inner_ids(task);
    *sample = (struct sample_record){
        .header = { .kind = RECORD_SAMPLE, .cpu = bpf_get_smp_processor_id(), .time_ns = time_ns },
        .thread_pointer = task_thread_pointer(task),
        .pid = task_pid(task),
        .tid = task_tid(task),
        .inner_pid = inner.pid,
        .inner_tid = inner.tid,
        .uid = BPF_CORE_READ(task, real_cred, uid.val),
        .native_status = NATIVE_ROOT,
        .flags = task->flags & PF_KTHREAD ? SAMPLE_KERNEL_THREAD : 0,
    };
    __builtin_memcpy(__builtin_assume_aligned(sample->comm, sizeof(u64)),
                     __builtin_assume_aligned(task->comm, sizeof(u64)), sizeof(sample->comm));
    sample->comm[sizeof(sample->comm) - 1] = 0;
}

walk_inline void start_sample(struct scratch *scratch, struct task_struct *task, u64 now_ns)
{
    describe_task(&scratch->sample, task, now_ns);
    scratch->payload_size = 0;
    scratch->wake_reader = 0;
}

// A task has no user stack if it is the kernel's own, has given up its memory on the way out, or
// is in an exec that has replaced the old program and not yet started the new one.
walk_inline bool has_user_stack(struct task_struct *task)
{
    return !(task->flags & (PF_KTHREAD | PF_IO_WORKER)) && BPF_CORE_READ(task, mm, start_code);
}

// The registers that the task had in user mode. Plain loads cost less than a call to copy them.
walk_inline const struct saved_registers *saved_registers_of(struct task_struct *task)
{
    return (const void *)bpf_task_pt_regs(task);
}

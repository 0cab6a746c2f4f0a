// What a sample says of its task.
#pragma once

#include "bpf/selection.h"

walk_inline void describe_task(struct sample_record *sample, struct task_struct *task, u64 time_ns)
{
    *sample = (struct sample_record){
        .header = { .kind = RECORD_SAMPLE, .cpu = bpf_get_smp_processor_id(), .time_ns = time_ns },
        .thread_pointer = task_thread_pointer(&task->thread),
        .pid = task_pid(task),
        .tid = task_tid(task),
        .inner_pid = task_inner_tid(task->group_leader),
        .inner_tid = task_inner_tid(task),
        .uid = task->real_cred->uid.val,
        .native_status = NATIVE_ROOT,
        .flags = task->flags & PF_KTHREAD ? SAMPLE_KERNEL_THREAD : 0,
    };
    bpf_core_read(sample->comm, sizeof(sample->comm) - 1, &task->comm);
}

// A task has no user stack if it is the kernel's own, has given up its memory on the way out, or
// is in an exec that has replaced the old program and not yet started the new one.
walk_inline bool has_user_stack(struct task_struct *task)
{
    return !(task->flags & (PF_KTHREAD | PF_IO_WORKER)) && task->mm && task->mm->start_code;
}

// The registers that the task had in user mode.
walk_inline void read_saved_registers(struct task_struct *task, struct saved_registers *saved)
{
    bpf_probe_read_kernel(saved, sizeof(*saved), (const void *)bpf_task_pt_regs(task));
}

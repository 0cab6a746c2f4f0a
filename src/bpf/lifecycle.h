// The programs at a process's fork, exec and exit.
#pragma once

#include "bpf/memory_at_end.h"
#include "bpf/off_cpu.h"

// A child is followed if its parent is, and starts with the parent's tables. Both are also cleared
// here for any other child, whose pid may have been a followed one's.
//
// This, on_exec and on_exit are raw tracepoints, since for typed ones libbpf reads all the kernel's
// types.
SEC("raw_tp/sched_process_fork")
int on_fork(u64 *arguments)
{
    struct task_struct *parent = bpf_get_current_task_btf();
    struct task_struct *child = (struct task_struct *)arguments[1];
    struct shared_tables *tables = shared_tables();
    if (!tables)
        return 0;
    u32 parent_pid = task_pid(parent);
    bool selected = current_is_selected(tables, parent_pid);
    int child_tid = BPF_CORE_READ(child, pid);
    if (selected && settings.idle)
        start_clock(child_tid, PHASE_RUNNABLE, bpf_ktime_get_ns(), BPF_ANY);
    if (child_tid != BPF_CORE_READ(child, tgid))
        return 0;

    u32 pid = settings.pid_namespace
                  ? pid_in_recorder_namespace((u64)BPF_CORE_READ(child, thread_pid))
                  : child_tid;
    if (selected)
        __sync_fetch_and_or(followed_word(tables, pid), 1ULL << pid % 64);
    else
        __sync_fetch_and_and(followed_word(tables, pid), ~(1ULL << pid % 64));

    const struct kernel_process *process =
        selected ? bpf_map_lookup_elem(&processes, &parent_pid) : NULL;
    if (process)
        bpf_map_update_elem(&processes, &pid, process, BPF_ANY);
    else
        bpf_map_delete_elem(&processes, &pid);
    return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct shared_tables *tables = shared_tables();
    u32 pid = task_pid(task);
    // At once, since a sample that is walked with the old tables brings no copy of its stack.
    bpf_map_delete_elem(&processes, &pid);
    // A later thread has taken over the first one's tid. Its own may go to any task now.
    u32 former_tid = arguments[1];
    if (settings.idle && former_tid != (u32)task->pid)
        bpf_map_delete_elem(&clocks, &former_tid);
    if (!tables || !current_is_selected(tables, pid))
        return 0;

    struct exec_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
    if (!record)
        return 0;
    record->header = (struct record_header){ .kind = RECORD_EXEC, .time_ns = bpf_ktime_get_ns() };
    record->pid = pid;
    record->inner_pid = task_inner_ids(task).tid;
    record->uid = BPF_CORE_READ(task, real_cred, uid.val);
    record->pid_peak_bytes = pid_peak_bytes(task);
    bpf_probe_read_kernel_str(record->cgroup, sizeof(record->cgroup),
                              BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, name));

    u64 start = BPF_CORE_READ(task, mm, arg_start);
    u64 size = BPF_CORE_READ(task, mm, arg_end) - start;
    opaque(size);
    if (size > sizeof(record->arguments))
        size = sizeof(record->arguments);
    record->arguments_size =
        bpf_probe_read_user(record->arguments, size, (const void *)start) ? 0 : size;
    bpf_ringbuf_submit(record, BPF_RB_FORCE_WAKEUP);
    return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(u64 *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct shared_tables *tables = shared_tables();
    if (!tables || BPF_CORE_READ(task, signal, live.counter) || task->flags & PF_KTHREAD)
        return 0;
    u32 pid = task_pid(task);
    struct exit_record *record =
        current_is_selected(tables, pid) ? bpf_ringbuf_reserve(&ring, sizeof(*record), 0) : NULL;
    if (!record)
        return 0;
    describe_exit(record, task, pid);
    bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
    return 0;
}

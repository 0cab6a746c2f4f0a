// Which tasks are recorded, and their ids as the recorder's PID namespace counts them.
//
// Follow a task's pointers with BPF_CORE_READ. For each plain load of one, the verifier searches
// all the kernel's types by name, which takes it as long as 200 other instructions.
#pragma once

#include "bpf/maps.h"

walk_inline struct upid *pid_at_level(struct pid *pid, u32 level)
{
    return (void *)pid + bpf_core_field_offset(struct pid, numbers) +
           level * bpf_core_type_size(struct upid);
}

// 0 if the task is outside the recorder's namespace. `pid_address` is a struct pid.
__noinline int pid_in_recorder_namespace(u64 pid_address)
{
    struct pid *pid = (struct pid *)pid_address;
    u32 own_level = BPF_CORE_READ(pid, level);
    for (u32 level = 1; level <= PID_NAMESPACE_DEPTH_LIMIT && level <= own_level; level++) {
        struct upid *entry = pid_at_level(pid, level);
        if (BPF_CORE_READ(entry, ns, ns.inum) == settings.pid_namespace)
            return BPF_CORE_READ(entry, nr);
    }
    return 0;
}

walk_inline u32 task_tid(struct task_struct *task)
{
    if (!settings.pid_namespace)
        return task->pid;
    return pid_in_recorder_namespace((u64)BPF_CORE_READ(task, thread_pid));
}

walk_inline u32 task_pid(struct task_struct *task)
{
    if (!settings.pid_namespace)
        return task->tgid;
    return pid_in_recorder_namespace((u64)BPF_CORE_READ(task, group_leader, thread_pid));
}

struct inner_ids {
    u32 pid, tid;
};

// The ids that the task itself knows. At the very end of its exit it has given up its tid.
walk_inline struct inner_ids task_inner_ids(struct task_struct *task)
{
    struct pid *own = BPF_CORE_READ(task, thread_pid);
    u32 level = BPF_CORE_READ(own, level);
    if (own && !level)
        return (struct inner_ids){ task->tgid, task->pid };
    struct pid *leader = BPF_CORE_READ(task, group_leader, thread_pid);
    struct upid *process = pid_at_level(leader, BPF_CORE_READ(leader, level));
    struct upid *thread = pid_at_level(own, level);
    return (struct inner_ids){ BPF_CORE_READ(process, nr), BPF_CORE_READ(thread, nr) };
}

walk_inline u64 *followed_word(struct shared_tables *tables, u32 pid)
{
    return &tables->followed[pid % PID_LIMIT / 64];
}

walk_inline bool is_followed(struct shared_tables *tables, u32 pid)
{
    return *followed_word(tables, pid) >> pid % 64 & 1;
}

// `pid` is the current task's.
walk_inline bool current_is_selected(struct shared_tables *tables, u32 pid)
{
    if (!pid)
        return false;
    if (settings.scope == SCOPE_FOLLOWED)
        return is_followed(tables, pid);
    if (settings.scope == SCOPE_CGROUP)
        return bpf_current_task_under_cgroup(&cgroup_map, 0) == 1;
    return true;
}

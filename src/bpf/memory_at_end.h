// What a process's memory was when its program ended, which /proc can no longer tell.
#pragma once

#include "bpf/selection.h"

enum { SIGKILL = 9 };
enum { MM_FILEPAGES, MM_ANONPAGES, MM_SWAPENTS, MM_SHMEMPAGES };

walk_inline u64 bytes_of_pages(s64 pages)
{
    return pages > 0 ? (u64)pages * ((u64)settings.page_mask + 1) : 0;
}

// Of all the programs that the task's process has run to their end.
walk_inline u64 pid_peak_bytes(struct task_struct *task)
{
    return bytes_of_pages((s64)BPF_CORE_READ(task, signal, maxrss));
}

walk_inline u64 counted_bytes(struct mm_struct *mm, u32 member)
{
    struct percpu_counter *counter = (void *)mm +
                                     bpf_core_field_offset(struct mm_struct, rss_stat) +
                                     member * bpf_core_type_size(struct percpu_counter);
    return bytes_of_pages(BPF_CORE_READ(counter, count));
}

// Before Linux 6.16 the tracepoint comes only after the task has let go of its memory.
walk_inline void describe_exit(struct exit_record *record, struct task_struct *task, u32 pid)
{
    *record = (struct exit_record){
        .header = { .kind = RECORD_EXIT, .time_ns = bpf_ktime_get_ns() },
        .pid = pid,
        .is_oom_victim = BPF_CORE_READ(task, signal, oom_mm) &&
                         BPF_CORE_READ(task, signal, group_exit_code) == SIGKILL,
        .pid_peak_bytes = pid_peak_bytes(task),
    };
    struct mm_struct *mm = BPF_CORE_READ(task, mm);
    if (!bpf_core_field_exists(mm->rss_stat) || !mm)
        return;
    record->has_sizes = 1;
    record->anonymous_bytes = counted_bytes(mm, MM_ANONPAGES);
    record->file_bytes = counted_bytes(mm, MM_FILEPAGES) + counted_bytes(mm, MM_SHMEMPAGES);
    record->swap_bytes = counted_bytes(mm, MM_SWAPENTS);
    record->high_water_bytes = bytes_of_pages((s64)BPF_CORE_READ(mm, hiwater_rss));
}

// The amounts of the event rss-growth, from the counts that the kernel announces.
#pragma once

#include "bpf/memory_at_end.h"
#include "bpf/task.h"

enum { RSS_RACE_NS = 10 * 1000 };

// The record of the tracepoint kmem:rss_stat, which tells of each change of one of a process's
// counts of pages.
struct rss_change {
    u64 common;
    u32 mm_id, is_current;
    u32 member;
    s64 bytes; // The new count.
};

struct rss_count {
    u64 bytes;
    u64 time_ns;
    u64 cpu;
};

// By mm_id and member. An id is reused only after its counts have gone back to 0.
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 3 * PROCESS_LIMIT);
    __type(key, u64);
    __type(value, struct rss_count);
} rss_counts SEC(".maps");

// By how much the current task has grown its own count. Any task may change it.
static __noinline int take_rss_growth(void *record)
{
    struct rss_change change;
    struct shared_tables *tables = settings.has_growth ? shared_tables() : NULL;
    if (!tables || bpf_probe_read_kernel(&change, sizeof(change), record) ||
        change.member == MM_SWAPENTS)
        return 0;
    u64 key = (u64)change.mm_id << 32 | change.member;
    struct rss_count *last = bpf_map_lookup_elem(&rss_counts, &key);
    if (!last && !current_is_selected(tables, task_pid(bpf_get_current_task_btf())))
        return 0;
    struct rss_count now = { change.bytes, bpf_ktime_get_ns(), bpf_get_smp_processor_id() };
    if (!last) {
        bpf_map_update_elem(&rss_counts, &key, &now, BPF_NOEXIST);
        return 0;
    }
    // A thread on another CPU has overtaken this one, and has taken its growth along.
    if (now.bytes < last->bytes && last->cpu != now.cpu &&
        (s64)(now.time_ns - last->time_ns) < RSS_RACE_NS)
        return 0;
    last->time_ns = now.time_ns;
    last->cpu = now.cpu;
    u64 before = __sync_lock_test_and_set(&last->bytes, now.bytes);
    return now.bytes > before && change.is_current ? (int)least_of(now.bytes - before, 1U << 30)
                                                   : 0;
}

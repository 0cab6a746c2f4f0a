// The few kernel types that the program reads. Only the names count: the loader relocates each
// field by the running kernel's BTF.
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "arch/kernel.h"
#include "walk/types.h"

enum {
    PF_EXITING = 0x4,
    PF_IO_WORKER = 0x10,
    PF_KTHREAD = 0x200000,
    PID_NAMESPACE_DEPTH_LIMIT = 32,
};

struct bpf_perf_event_data {
    struct event_registers regs;
    u64 sample_period;
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct percpu_counter {
    s64 count;
};

struct mm_struct {
    unsigned long hiwater_rss;
    struct percpu_counter rss_stat[4]; // Since Linux 6.2.
    unsigned long start_code;
    unsigned long start_stack;
    unsigned long arg_start, arg_end;
};

struct kernfs_node {
    const char *name;
};

struct cgroup {
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup *dfl_cgrp;
};

typedef struct {
    unsigned int val;
} kuid_t;

struct cred {
    kuid_t uid;
};

typedef struct {
    int counter;
} atomic_t;

struct signal_struct {
    atomic_t live;
    int group_exit_code;
    unsigned long maxrss;
    struct mm_struct *oom_mm;
};

struct uprobe_task {
    unsigned long vaddr, xol_vaddr;
};

struct task_struct {
    unsigned int __state;
    void *stack;
    unsigned int flags;
    unsigned int on_cpu; // Unsigned, so that the loader may narrow it.
    unsigned int in_iowait : 1;
    const struct cred *real_cred;
    char comm[16];
    struct mm_struct *mm;
    int pid, tgid;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    u64 start_time;
    u64 self_exec_id;
    unsigned long sas_ss_sp, sas_ss_size;
    struct signal_struct *signal;
    struct css_set *cgroups;
    struct uprobe_task *utask;
    int *clear_child_tid;
    struct robust_list_head *robust_list;
    struct thread_struct thread;
};

struct seq_file;

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop

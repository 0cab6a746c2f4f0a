// One program run by one process, with its threads. After an exec the pid has a new one. Times are
// on CLOCK_MONOTONIC, and an end of 0 means that it is still running.
#pragma once

#include "bpf/thinning.h"
#include "collect/process/address_space.h"
#include "collect/process/hosted_runtimes.h"
#include "collect/process/slots.h"
#include "recording/writer.h"
#include "runtime/jit/jit.h"
#include "target/proc/service.h"

struct thread {
    u32 tid, inner_tid;
    u64 start_ns, end_ns;
    u64 pthread_id;
    char comm[16];
    char *managed_name; // What a runtime calls it, or NULL.
    // The runtime that runs one of its threads after another on this one, or NULL. The name then
    // comes with each sample, and each change of it begins a row.
    const struct runtime_ops *reused_by;
    u64 row_start_ns; // 0 for the first.
    bool keeps_row;   // Its zones refer to it.
    u64 next_name_check_ns;
    u64 name_check_interval_ns;
    u64 last_sample_ns;
    u64 written_until_ns; // Of a wait that had not ended then.
    bool is_known_awake;  // No wait of it is under way that is still to be written.
    thread_id id;         // 0 until it has a row.
    bool row_is_current;

    struct thinning thinning;
    struct slots slots;
};

struct process {
    struct process *earlier; // With the same pid, and not yet forgotten.
    u32 pid, ppid, inner_pid, uid;
    u64 start_ns, end_ns;
    u64 exec_ns; // When its program started, which for the child of a fork is before start_ns.
    char *exe, *program, *command, *container; // NULL while unknown.
    u64 argument_breaks;                       // As in a process_row.
    struct service service;
    bool exe_may_be_loader;
    bool runs_go;
    bool is_kernel;
    bool is_from_core;
    bool is_prelude;     // What runs between a fork and an exec, which has a row only if sampled.
    bool is_ours;        // The same for the recorder's own child, whose samples are dropped.
    bool is_unwanted;    // The same for one that --process does not match.
    bool awaits_details; // Of its exec.
    bool is_in_exec;     // No sample has met its new program yet.
    bool was_missing;    // At the last census.
    u64 next_rescan_ns;
    u64 next_gil_search_ns;
    const struct replay *replay; // NULL unless it ran earlier.

    struct address_space space;
    size_t checked_mapping_count; // When /proc last confirmed them.
    struct root *root;
    struct map threads; // tid -> struct thread
    u32 live_threads;

    struct hosted_runtimes *hosted; // NULL if it has mapped no runtime.
    struct runtime_set *runtimes;   // Those of them that can be walked. NULL if there is none.
    struct jit_names *jit;          // NULL until it is needed.
    enum perf_map_kind map_kind;
    bool had_managed_walk; // The engine walks its runtimes.

    bool tables_are_due; // See collector_tables.h.
    struct slots slots;
    process_id id; // 0 until it has a row.
    bool row_is_current;
};

struct process *process_new(u32 pid, u64 start_ns);
void process_free(struct process *process);

// Takes on the program, code and root folder of the parent.
void process_inherit(struct process *process, const struct process *parent);

// Takes over the hold on `module`. True if the kernel's tables for the process are now wrong.
bool process_map(struct process *process, const struct mapping_event *event, struct module *module);
bool process_add_mapping(struct process *process, struct mapping mapping, const char *path,
                         u64 time_ns);

// The arguments are separated by NULs.
void process_set_command(struct process *process, struct bytes arguments);

// Takes the container id from any text that holds a cgroup's name. False if there is none in it.
bool process_set_container(struct process *process, const char *cgroup);

// Adds the thread if it is unknown. Valid until the next thread is added.
struct thread *process_thread(struct process *process, u32 tid, u64 time_ns);
void process_end_thread(struct process *process, struct thread *thread, u64 time_ns);
void process_end(struct process *process, u64 time_ns);

void thread_free(struct thread *thread);
void thread_set_comm(struct thread *thread, const char *comm);
void thread_set_managed_name(struct thread *thread, const char *name); // NULL changes nothing.

static inline bool process_is_left_out(const struct process *process)
{
    return process->is_ours || process->is_unwanted;
}

// Its pid if it runs here and now, or else 0.
u32 process_live_pid(const struct process *process);

struct jit_names *process_jit(struct process *process);

// One program run by one process, with its threads. After an exec the pid has a new one. Times are
// on CLOCK_MONOTONIC, and an end of 0 means that it is still running.
#pragma once

#include "bpf/thinning.h"
#include "collect/process/address_space.h"
#include "recording/writer.h"
#include "runtime/jit/jit.h"

struct thread {
    u32 tid, inner_tid;
    u64 start_ns, end_ns;
    u64 pthread_id;
    char comm[16];
    char *python_name;
    u64 next_name_check_ns;
    u64 name_check_interval_ns;
    u64 last_sample_ns;
    u64 written_until_ns;         // Of a wait that had not ended then.
    struct polled_thread *polled; // NULL unless waits are polled for.
    thread_id id;                 // 0 until it has a row.
    bool row_is_current;

    struct thinning thinning;
    u64 explained_ns; // For the ledger: of its CPU clock.
    bool is_settled;  // It has ended, and has had its share of what was missing.
};

enum jvm_frames { JVM_FRAMES_UNKNOWN, JVM_FRAMES_KEPT, JVM_FRAMES_OMITTED };

struct process {
    struct process *earlier; // With the same pid, and not yet forgotten.
    u32 pid, ppid, inner_pid, uid;
    u64 start_ns, end_ns;
    u64 exec_ns; // When its program started, which for the child of a fork is before start_ns.
    char *exe, *program, *command, *container; // NULL while unknown.
    u64 argument_breaks;                       // As in a process_row.
    bool exe_may_be_loader;
    bool is_kernel;
    bool is_prelude;     // What runs between a fork and an exec, which has a row only if sampled.
    bool is_ours;        // The same for the recorder's own child, whose samples are dropped.
    bool awaits_details; // Of its exec.
    bool was_missing;    // At the last census.
    u64 next_rescan_ns;
    u64 next_gil_search_ns;
    const struct replay *replay; // NULL unless it ran earlier.

    struct address_space space;
    size_t checked_mapping_count; // When /proc last confirmed them.
    struct root *root;
    struct map threads; // tid -> struct thread
    u32 live_threads;

    struct module *python_module;
    u64 python_bias;
    struct python *python;    // NULL also if that interpreter's frames cannot be walked.
    struct map python_frames; // For python_naming.c.
    struct jit_names *jit;    // NULL until it is needed.

    // For naming_jit.c.
    struct map jit_drafts;
    u64 jit_unnamed, jit_rounds;
    u64 jvm_address; // In the code of libjvm.so; 0 if it is no JVM.
    enum jvm_frames jvm_frames;

    // For perf_source.c.
    bool was_awaited, was_offered;
    u64 handed_over_ns; // Its Python frames are read from then on; 0 if they are not.

    // For markers/.
    struct marker_files *markers; // NULL until it has one.
    char *marker_folders[2];      // Its working folder, and its TMPDIR; NULL while unknown.
    u64 next_marker_search_ns;

    // For task_sampler.c.
    struct asyncio *asyncio;
    u64 last_tasks_ns;
    bool runs_loop;

    // For kernel_tables.c.
    bool tables_are_due;
    u32 kernel_epoch;
    u32 kernel_mappings, kernel_mapping_count, kernel_python;

    process_id id; // 0 until it has a row.
    bool row_is_current;
};

struct process *process_new(u32 pid, u64 start_ns);
void process_free(struct process *process);

// Takes on the program, code and root folder of the parent.
void process_inherit(struct process *process, const struct process *parent);

// Takes over the hold on `module`. True if the kernel's tables for the process are now wrong.
bool process_map(struct process *process, const struct mapping_event *event, struct module *module);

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

struct jit_names *process_jit(struct process *process);

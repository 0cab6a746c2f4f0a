// The collector turns the events of any source into a recording. It follows processes, threads and
// mappings through time, completes and names stacks, and counts what is lost.
//
// Events other than samples must come in order of time, and before any sample that is later.
// Repeats do no harm. Every call but the first and the last needs the lock.
#pragma once

#include "collect/ledger/ledger.h"
#include "collect/stack/symbolizer.h"
#include "collect/stack/unwind.h"

struct collector;

struct collector_options {
    u64 start_ns; // Of the recording.
    bool gil_only;
    bool has_waits;
    bool has_intervals; // See rotation.h. Only what has samples gets a row then.
    const char *const *symbol_folders;
    size_t symbol_folder_count;
    const struct replay *replay; // NULL for a live source. It must outlive the collector.
};

// The writer stays the caller's.
struct collector *collector_new(struct writer *writer, const struct collector_options *options);
void collector_free(struct collector *collector);

void collector_lock(struct collector *collector);
void collector_unlock(struct collector *collector);

// Reads a process that is already running from /proc. Subscribe to its events first. `exec_ns` is
// when it began to run its program, or 0 if that was before the recording.
void collector_adopt(struct collector *collector, u32 pid, u64 exec_ns);

// Our own child, which is of no interest until its exec.
void collector_expect(struct collector *collector, u32 pid);

// A new thread, or a new process if `pid` equals `tid`.
void collector_fork(struct collector *collector, u64 time_ns, u32 pid, u32 tid, u32 parent_pid,
                    u32 parent_tid);
void collector_exec(struct collector *collector, u64 time_ns, u32 pid, const char *comm);
void collector_rename(struct collector *collector, u64 time_ns, u32 pid, u32 tid, const char *comm);
void collector_mapping(struct collector *collector, const struct mapping_event *mapping);
void collector_exit(struct collector *collector, u64 time_ns, u32 pid, u32 tid);

// For marker files whose mapping was not announced: the first looks at one process now, and the
// second at all of them from time to time.
void collector_search_markers(struct collector *collector, u32 pid);
void collector_poll_markers(struct collector *collector);

// What a source saw at the end of an exec. False if the collector was not told of that exec.
struct exec_details {
    u64 time_ns;
    u32 pid, inner_pid;
    struct bytes arguments; // Separated by NULs.
    const char *cgroup;
    u32 uid; // 0 also if the source does not know it.
};
bool collector_exec_details(struct collector *collector, const struct exec_details *details);

void collector_sample(struct collector *collector, const struct raw_sample *sample);

// For a thread that is off the CPU and not stopped, whose stacks are both still to be walked over
// live memory. The sample counts only if `has_stayed`, called afterwards, says so.
void collector_sample_still(struct collector *collector, const struct raw_sample *sample,
                            bool (*has_stayed)(void *context), void *context);

// CPU time of that thread, up to that moment, for which there is no stack. It goes to the main
// thread if the thread is unknown. Samples that were lost are also for collector_lost to count,
// before this.
void collector_unattributed(struct collector *collector, u32 pid, u32 tid, u64 time_ns, u64 cpu_ns,
                            enum unattributed_cause cause);

// From the first to the second, the CPU time that neither samples nor the call above explain is
// written down as unattributed. Open it once the running processes are adopted. Close it just
// before the clocks stop; the next collector_advance does the rest.
void collector_open_ledger(struct collector *collector, struct ledger_options options);
void collector_close_ledger(struct collector *collector);

// Up to that much time has gone unsampled, and it is not known whose. collector_lost says so too.
void collector_note_gap(struct collector *collector, enum unattributed_cause cause, u64 cpu_ns);

void collector_lost(struct collector *collector, struct losses more);
void collector_note(struct collector *collector, const char *text);

// What had that pid at that time, or NULL. Valid while the lock is held.
struct process *collector_process(struct collector *collector, u32 pid, u64 time_ns);

// For a source that keeps tables of its own: it is told which code is in use, and asks for the
// processes whose tables are due. One that has ended is due too.
void collector_observe_code(struct collector *collector, struct code_observer observer);
struct process *collector_next_due(struct collector *collector);
void collector_make_all_due(struct collector *collector);
struct rule_cache *collector_rules(struct collector *collector);

// It is called without the lock, until the last flush.
void collector_name_kernel_with(struct collector *collector, struct kernel_namer namer);

// Says when sampling began. Threads that were there before count from then.
void collector_begin(struct collector *collector, u64 time_ns);

// Says that all events up to that time have been delivered.
void collector_advance(struct collector *collector, u64 time_ns);

// When it should next be called, to sample asyncio's tasks. UINT64_MAX if there is no such need.
u64 collector_advance_due_ns(const struct collector *collector);

// Names the samples so far. Both let go of the lock for a while; only one thread may call them.
void collector_name(struct collector *collector);
must_use struct error *collector_flush(struct collector *collector, bool finished);

// For a recording that is cut into intervals, on the thread of collector_flush.
// Finishes the file. Keep the lock until the next one has begun, at *end_ns.
must_use struct error *collector_end_interval(struct collector *collector, u64 *end_ns);
void collector_begin_interval(struct collector *collector, int fd, const struct session *session);
// Drops what only a long run piles up. Python code is for a source that will send it again.
void collector_clean(struct collector *collector, bool forget_python_code);

// What it holds, with all that has ended a moment ago.
struct collector_census {
    u64 processes, threads, files;
};

struct collector_census collector_census(const struct collector *collector);

struct collector_progress {
    u64 samples;
    u64 bytes;
    struct losses losses;
    u64 stacks_with_gaps; // Where frame pointers skipped a caller.
};

struct collector_progress collector_progress(const struct collector *collector);

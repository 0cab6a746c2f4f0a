// Compares what was sampled with the CPU time that the kernel counted, and writes the difference
// down as unattributed time with its cause.
//
// It works in rounds. A round reads each process's CPU clock, and is settled once all samples up to
// that time have come. What a process used after its last reading shows in the time that its
// parent has reaped, so the totals add up to what getrusage says.
//
// A clock that follows a thread ticks after each period of its CPU time, so whatever is short is
// missing. A clock on a CPU meets a thread by chance: there, only as much is charged as a known
// cause accounts for, and the rest is sampling noise.
//
// It is part of the collector, and needs its lock. Each function does nothing for NULL.
#pragma once

#include "collect/process/process_table.h"
#include "recording/unattributed.h"

struct ledger;

struct ledger_options {
    u64 period_ns; // That a sample stands for.
    u64 tick_ns;   // That a lost one does.
    bool clocks_follow_threads;
    bool excludes_kernel;
};

// What it needs of the collector.
struct ledger_host {
    struct process_table *processes; // It must have those that are running already.
    u64 *lost_samples;
    bool has_waits;
    void *context;
    // Adds a process of which nothing was announced.
    struct process *(*discover)(void *context, u32 pid, u64 start_ns);
    // Writes time that has no stack.
    void (*write)(void *context, struct process *process, struct thread *thread, u64 time_ns,
                  u64 cpu_ns, enum unattributed_cause cause);
};

struct ledger *ledger_new(struct ledger_host host, struct ledger_options options);
void ledger_free(struct ledger *ledger);

void ledger_note_fork(struct ledger *ledger, u32 pid, u32 parent_pid, u64 time_ns);
// `former` is the same thread in the program before, or NULL.
void ledger_note_exec(struct ledger *ledger, struct thread *thread, const struct thread *former);
void ledger_note_exit(struct ledger *ledger, u32 pid, u64 time_ns, bool was_last_thread);

// That much of the thread's time is accounted for.
void ledger_credit(struct ledger *ledger, u32 pid, u32 tid, u64 time_ns, u64 cpu_ns);

// Before a tick is credited. What a full ring has lost of the thread since its last one is charged
// now, while it can still go where it belongs in time.
void ledger_fill_silence(struct ledger *ledger, struct process *process, struct thread *thread,
                         u64 time_ns);

// Up to that much time has gone unsampled for that cause, and it is not known whose.
void ledger_note_gap(struct ledger *ledger, enum unattributed_cause cause, u64 cpu_ns);
void ledger_note_lost_ticks(struct ledger *ledger, u64 count);
// It has turned out whose that much of a gap is.
void ledger_place_gap(struct ledger *ledger, enum unattributed_cause cause, u64 cpu_ns);

// All samples up to that time have been credited.
void ledger_advance(struct ledger *ledger, u64 time_ns);

// Takes the last reading, which the next ledger_advance settles.
void ledger_close(struct ledger *ledger);

// Shared by the ledger's files: its readings, its causes, and the shares of threads.
#pragma once

#include "collect/ledger/ledger.h"

// Of one pid, through all its programs, until it has been reaped. Times are on its CPU clock unless
// they say otherwise.
struct account {
    u32 pid, parent_pid;
    u64 cpu_ns, kernel_ns; // At the last reading.
    u64 reaped_ns;         // Of its children, likewise.
    u64 heirs_ns;          // Reaped while it was forbidden, and so counted as its own.
    u64 settled_cpu_ns, settled_kernel_ns;
    u64 explained_ns; // Sampled, charged, forgiven, or from before the recording.
    u64 later_ns;     // Sampled after the reading that is to be settled.
    u64 read_at_ns, ended_at_ns;
    u32 ended_threads; // Since its last charge.
    bool has_start;    // We know where its clock stood when sampling began.
    bool is_active;    // It has had a sample, or a child has ended, since the last reading.
    bool is_gone;
    bool is_forbidden; // The kernel has taken its clocks away.
};

struct thread_account {
    u64 explained_ns; // Of its CPU clock.
    u64 charged_ns;   // Of that, what no sample stands for.
    bool is_settled;  // It has ended, and has had its share of what was missing.
};

extern const struct slot_type thread_account_slot;

static inline struct thread_account *thread_account(struct thread *thread)
{
    return slots_get(&thread->slots, &thread_account_slot);
}

struct gap {
    u64 left_ns;
    u32 rounds_left;
};

struct ledger {
    struct ledger_host host;
    struct ledger_options options;
    struct map accounts; // By pid.
    struct gap gaps[UNATTRIBUTED_CAUSE_COUNT];

    u64 opened_ns;
    u64 now_ns;  // Up to which all samples have been credited.
    u64 read_ns; // Of the last reading.
    u64 next_read_ns;
    u64 cost_ns; // Of the round so far.
    bool awaits_settling, was_late, is_closed;

    u64 own_reaped_ns; // Of the recorder, which reaps a command.
    s64 reaped_ns;     // In this round, by anyone.
    s64 carried_ns;    // Reaped in the round before, less what is known of those that are gone.
    u64 uncounted_ns;  // Lost, but less than a whole sample.
};

static inline u64 account_deficit(const struct account *account)
{
    return account->cpu_ns - min_u64(account->cpu_ns, account->explained_ns);
}

// Charges what the last reading has shown to be missing, and drops the accounts that are gone.
void ledger_settle(struct ledger *ledger);

// Writes that time down, shared out among the threads that it most likely belongs to.
void ledger_charge(struct ledger *ledger, struct account *account,
                   const u64 by_cause_ns[UNATTRIBUTED_CAUSE_COUNT]);

// Notes where the clocks of the process's threads stand.
void ledger_start_threads(struct process *process);

// Shared by the collector's files.
#pragma once

#include "collect/collector_cpu_time.h"
#include "collect/collector_events.h"
#include "collect/collector_intervals.h"
#include "collect/collector_observers.h"
#include "collect/collector_samples.h"
#include "collect/collector_snapshots.h"
#include "collect/collector_tables.h"
#include "collect/process/process_table.h"
#include "collect/stack/builder.h"
#include "collect/task_sampler.h"

struct collector {
    pthread_mutex_t lock;
    struct writer *writer;
    bool gil_only;
    bool has_waits;
    const struct replay *replay;
    const regex_t *wanted;

    struct modules modules;
    struct rule_cache rules;
    struct process_table processes;
    struct symbolizer symbolizer;
    struct stack_builder builder;
    struct task_sampler task_sampler;
    vector(struct collector_observer) observers;
    struct ledger *ledger; // NULL unless the source has opened it.
    u64 period_ns;         // Is set with it.

    struct rss_tracker *rss; // NULL unless the owner has opened it.
    struct native_stack native;
    struct managed_stack managed;

    struct code_observer code_observer;
    u32_vector due_pids;

    u64 now_ns; // Up to which all events have been delivered.
    u64 next_census_ns;
    u64 next_thread_names_ns; // Of threads that wait.
    u64 samples;
    struct losses losses;
    struct losses earlier_losses; // Those of them that were in earlier intervals.
    u64 cleaned_lost_events;
};

// Calls that hook of each observer that has it.
#define collector_notify(collector, hook, ...)                                              \
    do {                                                                                    \
        for (size_t i_ = 0; i_ < (collector)->observers.count; i_++) {                      \
            const struct collector_observer *observer_ = &(collector)->observers.items[i_]; \
            if (observer_->hook)                                                            \
                observer_->hook(observer_->context, ##__VA_ARGS__);                         \
        }                                                                                   \
    } while (0)

// True if an observer has taken it.
bool collector_offer_mapping(struct collector *collector, struct process *process,
                             const struct mapping_event *mapping, bool was_announced);

// Brings rows up to date and forgets what has ended. All samples before that time must be named.
void collector_sweep(struct collector *collector, u64 named_until_ns, bool finished);

void collector_make_due(struct collector *collector, struct process *process);

// Ends the processes that have gone without a word, as those do that leave a cgroup.
void collector_take_census(struct collector *collector);

// Queues time that has no stack. The ledger is not told.
void collector_add_unattributed(struct collector *collector, struct process *process,
                                struct thread *thread, u64 time_ns, u64 cpu_ns,
                                enum unattributed_cause cause);

// Tells the ledger of a tick, and gives it its weight. False if it is one too many for the rate.
bool collector_admit_tick(struct collector *collector, struct process *process,
                          struct raw_sample *raw);

// Reads the runtimes' names for threads that have no sample yet.
void collector_name_waiting_threads(struct collector *collector);

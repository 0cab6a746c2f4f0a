// For what follows a recording from the side and adds rows of its own, as the readers of zones and
// of marker files do. The collector knows them only by these hooks. All needs its lock.
#pragma once

#include "collect/collector.h"
#include "collect/process/process_table.h"

// Each hook may be NULL.
struct collector_observer {
    void *context;
    // True if the mapping is a message to this observer, and so is no code. Unless `was_announced`
    // by the kernel, it was found in /proc and may be a parent's.
    bool (*on_mapping)(void *context, struct process *process, const struct mapping_event *mapping,
                       bool was_announced);
    // Whether on_mapping should get a mapping of that path even if it is not executable.
    bool (*wants_data_mapping)(const char *path);
    // Mappings of that process have gone unannounced. With NULL, those of any process may have,
    // and the call is repeated at each drain for as long as that lasts.
    void (*on_missed_mappings)(void *context, struct process *process);
    // A sample of the thread has come from the source, and is about to be added.
    void (*on_sample)(void *context, struct process *process, u32 tid, u64 time_ns);
    // Before each flush. The processes that ended before that time are about to be forgotten.
    void (*on_sweep)(void *context, u64 ended_before_ns, bool finished);
    // Another recording has begun, with new ids.
    void (*on_interval)(void *context);
    // From collector_free.
    void (*close)(void *context);
};

// Before the source starts. Observers are called in the order that they were added in.
void collector_add_observer(struct collector *collector, struct collector_observer observer);

struct process_table *collector_processes(struct collector *collector);

// Up to when all events have been delivered.
u64 collector_now_ns(const struct collector *collector);

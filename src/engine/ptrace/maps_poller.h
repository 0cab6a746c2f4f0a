// Follows the code of a process of which the kernel announces nothing, by comparing its maps from
// time to time. It opens the files for itself, since it cannot wait for the collector to say what
// they are.
#pragma once

#include "engine/event_queue.h"

struct maps_poller {
    struct process *process;             // Our own, not the collector's.
    vector(struct mapping_event) ranges; // In order of address, without their paths.
    u64 digest;
    u64 next_read_ns;
    bool uses_ptrace; // Like a debugger or a leak checker, which cannot work while it is traced.
};

enum code_change {
    CODE_SAME,
    CODE_ADDED,
    CODE_REMOVED, // Perhaps added too. What ran a moment ago may not be what is there now.
    CODE_UNREADABLE,
};

struct code_look {
    struct modules *modules;
    struct event_queue *queue; // Is told of new mappings, unless it is NULL.
    u32 tid;
    u64 time_ns;
    bool is_late; // The thread has run on since `time_ns`. A removal is then only reported.
};

struct maps_poller maps_poller_new(u32 pid);
void maps_poller_free(struct maps_poller *poller);

// Counts one reading of the maps against `next_read_ns`, which holds where there is no digest.
void maps_poller_charge(struct maps_poller *poller, u64 time_ns, u64 cost_ns);

enum code_change maps_poller_update(struct maps_poller *poller, const struct code_look *look);

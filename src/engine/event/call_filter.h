// Says in which processes the kernel is to plant the breakpoints of a call: in those that have a
// perf event open on it. So no other process is slowed, and what the target forks or execs has
// them from its first instruction.
#pragma once

#include "base/map.h"
#include "collect/collector.h"
#include "engine/event/event.h"

struct call_filter {
    const struct event_spec *event;
    vector(int) fds;
    // -1, or one that is not inherited. An heir that ends would take a BPF program along.
    int anchor_fd;
    bool needs_pins;
    struct map pins; // pid -> descriptor.
};

struct call_filter call_filter_new(const struct event_spec *event);
void call_filter_free(struct call_filter *filter);

// As for perf_rings_add. A cgroup takes breakpoints in every process.
must_use struct error *call_filter_follow(struct call_filter *filter, int pid, unsigned long flags);

// For each process, as soon as it has started or ended.
void call_filter_note(struct call_filter *filter, struct collector *collector, u32 pid);

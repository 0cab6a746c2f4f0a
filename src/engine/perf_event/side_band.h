// The kernel's notices of a target's forks, execs, mappings and exits, in order of time.
#pragma once

#include "collect/collector_events.h"
#include "collect/source.h"
#include "engine/perf_event/cpu_hotplug.h"
#include "engine/perf_event/ring.h"
#include "engine/perf_event/spawners.h"

// For a source that needs more than the collector does. Each may be NULL.
struct side_band_listener {
    // Is called for each thread, cgroup or system that is subscribed to, as perf_rings_add is.
    struct error *(*on_subscribe)(void *context, int pid, unsigned long flags);
    // The collector has just been told something of that process.
    void (*on_news)(void *context, u32 pid, u64 time_ns);
    void *context;
    // The CPU has come online, and has none of the events that were bound to it alone.
    struct error *(*on_cpu)(void *context, u32 cpu);
};

struct side_band {
    struct perf_rings rings;
    // Mappings of data, among which are those of marker files. They can come by the thousand, so
    // they have rings of their own, which wake nobody until they fill.
    struct perf_rings data_rings;
    int epoll_fd;
    bool may_search; // /proc, for data mappings that were missed. The whole system has too many
                     // processes.
    struct side_band_listener listener;
    struct buffer records; // Taken from the rings and not yet delivered.
    struct buffer spare;
    vector(struct timed_record) order;

    struct perf_rings *sample_rings; // The source's, or NULL. Their events are revived with ours.
    struct spawners spawners;        // Only where those follow threads.
    u32_vector online;               // The CPUs that were, at the last check.
    struct cpu_hotplug cpu_hotplug;
    bool has_cpu_events;
    u64 cpus_checked_ns, cpus_due_ns;
};

enum { SIDE_BAND_BYTES = 512 << 10 };

// Close it after a failure too.
must_use struct error *side_band_open(struct side_band *band, size_t ring_bytes, int epoll_fd);
void side_band_close(struct side_band *band);

// Subscribes to the target, and then has the collector adopt what is running. `on_process` is told
// of each process, and of those of a command or a process tree before they are subscribed to.
// It may be NULL.
must_use struct error *side_band_subscribe(struct side_band *band, const struct target *target,
                                           struct collector *collector,
                                           void (*on_process)(void *context, u32 pid),
                                           void *context);

// Subscribes to one thread and all that it will start. A thread that has gone is no error.
must_use struct error *side_band_follow(struct side_band *band, u32 tid);

// Delivers all that happened up to the time that it returns.
u64 side_band_drain(struct side_band *band, struct collector *collector);

// For side_band.c: before any event is opened, and at each drain.
void side_band_watch_cpus(struct side_band *band, const struct target *target);
void side_band_check_cpus(struct side_band *band, struct collector *collector, u64 now_ns);

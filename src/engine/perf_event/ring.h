// Perf events, and the rings that they write to.
#pragma once

#include <linux/perf_event.h>

#include "base/buffer.h"
#include "base/error.h"
#include "engine/perf_syscall.h"

// Of an event that counts nothing, and that needs no privilege to see the kernel.
struct perf_event_attr perf_dummy_attributes(void);

// The kernel may lower it at any time.
u32 perf_rate_limit_hz(void);

// Fails if the kernel would throttle that rate.
must_use struct error *perf_check_rate(u32 rate_hz);

struct perf_ring {
    int fd;
    u32 cpu;
    struct perf_event_mmap_page *page;
};

struct perf_subscription {
    struct perf_event_attr attributes;
    int pid;
    unsigned long flags;
    u32 tag; // For `on_open`.
};

// Of a cgroup or of everything.
struct perf_cpu_event {
    struct perf_subscription wanted; // With its own descriptor of a cgroup.
    u32 cpu;
    int fd; // -1 while the CPU is offline.
};

// One ring for each CPU, also if it is offline, and the events that write to them. All zeros is
// closed.
struct perf_rings {
    u32_vector cpus;
    vector(struct perf_ring) rings;
    size_t data_size; // Of each.
    vector(int) event_fds;
    size_t swept_count; // Of `event_fds`, when the ended ones were last closed.
    vector(struct perf_cpu_event) cpu_events;
    // May be NULL. Is told of each event before that writes anything.
    void (*on_open)(void *context, u32 tag, int fd);
    void *context;
};

// A ring becomes readable when it holds 1 / `wake_share` of its size, or with 0 anything. It
// settles for smaller rings where locked memory is short. `epoll_fd` may be -1. Close them after a
// failure too.
must_use struct error *perf_rings_open(struct perf_rings *rings, size_t data_size, u32 wake_share,
                                       int epoll_fd);
void perf_rings_close(struct perf_rings *rings);

// Opens that event on each CPU, on the rings' clock: for a thread and all that it will start, for a
// cgroup, or with -1 for everything. A thread that has gone is no error.
must_use struct error *perf_rings_add(struct perf_rings *rings, struct perf_event_attr attributes,
                                      int pid, unsigned long flags);
must_use struct error *perf_rings_add_tagged(struct perf_rings *rings,
                                             struct perf_subscription wanted);
void perf_rings_close_events(struct perf_rings *rings);

// NULL if that CPU has none.
struct perf_ring *perf_rings_find(const struct perf_rings *rings, u32 cpu);

// Opens the events for a cgroup or for everything again, on a CPU that has come online.
must_use struct error *perf_rings_revive(struct perf_rings *rings, u32 cpu);

// How many bytes wait in the ring.
size_t perf_ring_filled(const struct perf_ring *ring);

// Appends waiting bytes to `out`, from `offset` on, and leaves them in the ring.
void perf_ring_peek(const struct perf_ring *ring, size_t offset, size_t size, struct buffer *out);
void perf_ring_drop(struct perf_ring *ring, size_t size);

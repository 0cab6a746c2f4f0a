// The bpf engine's clocks. One ticks on every CPU, whatever runs there, and the program drops the
// ticks that are not ours. A clock for each thread would never reach the threads that live less
// than one period.
//
// The clocks keep a period for about 0.4 s, and at least 16 ticks. A new one starts their timers
// anew, and for a period there is no tick. So a thread of its own does it: a drain follows what the
// target does.
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "base/error.h"
#include "base/vector.h"

struct shared_tables;

// All zeros is stopped.
struct bpf_ticks {
    struct shared_tables *shared;
    int program_fd;
    u32 rate_hz;

    pthread_mutex_t lock; // For these two.
    vector(int) fds;      // By CPU; -1 where there is none.
    u64 tick_ns;

    pthread_t thread;
    bool has_thread;
    sem_t stop;
};

// Stop them after a failure too.
must_use struct error *bpf_ticks_start(struct bpf_ticks *ticks, struct shared_tables *shared,
                                       int program_fd, u32 rate_hz, const u32_vector *cpus);

// For a CPU that has come online since, also if it was before.
must_use struct error *bpf_ticks_add_cpu(struct bpf_ticks *ticks, u32 cpu);

// Has the clocks run another program from now on. It does nothing while they are stopped.
must_use struct error *bpf_ticks_set_program(struct bpf_ticks *ticks, int program_fd);

void bpf_ticks_stop(struct bpf_ticks *ticks);

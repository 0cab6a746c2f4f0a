// The bpf engine's side of --idle, beyond the samples that come through the ring: the threads that
// are already waiting at the start, and those that are still waiting at a flush or at the end.
#pragma once

#include "base/buffer.h"
#include "collect/collector.h"
#include "engine/bpf/loader.h"

struct bpf_waits {
    struct sampler_bpf *program; // NULL without --idle.
    vector(void *) rings;        // By CPU; NULL where there is none.
    vector(struct bpf_link *) links;
    u64 start_ns, stop_ns; // UINT64_MAX until then.
    u64 noted_until_ns;    // The long waits that began before this have been listed.
    struct buffer listing; // Of struct waiting_record.
    bool lists_long_waits;
};

// Before the program is loaded.
void bpf_waits_enable(struct sampler_bpf *program);

// Before the program is attached. Close it after a failure too.
must_use struct error *bpf_waits_open(struct bpf_waits *waits, struct sampler_bpf *program,
                                      const u32_vector *cpus);

// For a CPU that has come online since, also if it was before.
must_use struct error *bpf_waits_add_cpu(struct bpf_waits *waits, u32 cpu);

// Starts the clocks of the selected threads.
must_use struct error *bpf_waits_start(struct bpf_waits *waits, u64 time_ns);

// Lists the threads that are off the CPU. Drain before the next call, to keep samples in order.
void bpf_waits_list(struct bpf_waits *waits);

// The same for only those that have been off it for a while, and that no earlier call has listed,
// unless `again`. They are delivered as open waits.
void bpf_waits_list_long(struct bpf_waits *waits, bool again);

// Delivers a sample for each of them, of its wait so far.
void bpf_waits_deliver(struct bpf_waits *waits, struct collector *collector);

void bpf_waits_close(struct bpf_waits *waits);

// Everything that the two records say alike.
struct raw_sample bpf_raw_sample(const struct sample_record *record);

// Cut to the time between the start and the stop, since the tracepoints are there for longer.
struct raw_wait bpf_raw_wait(const struct bpf_waits *waits, const struct wait_details *details);

// The bpf engine's side of --idle, beyond the samples that come through the ring: the threads that
// are already waiting at the start, and those that are still waiting at a flush or at the end.
#pragma once

#include "base/buffer.h"
#include "collect/collector_samples.h"
#include "engine/bpf/loader.h"

struct bpf_off_cpu {
    struct sampler_bpf *program; // NULL without --idle.
    vector(void *) rings;        // By CPU; NULL where there is none.
    vector(struct bpf_link *) links;
    u64 start_ns, stop_ns; // UINT64_MAX until then.
    u64 noted_until_ns;    // The long waits that began before this have been listed.
    struct buffer listing; // Of struct waiting_record.
    bool lists_long_waits;
};

// Before the program is loaded.
void bpf_off_cpu_enable(struct sampler_bpf *program);

// Before the program is attached. Close it after a failure too.
must_use struct error *bpf_off_cpu_open(struct bpf_off_cpu *waits, struct sampler_bpf *program,
                                        const u32_vector *cpus);

// For a CPU that has come online since, also if it was before.
must_use struct error *bpf_off_cpu_add_cpu(struct bpf_off_cpu *waits, u32 cpu);

// Starts the clocks of the selected threads.
must_use struct error *bpf_off_cpu_start(struct bpf_off_cpu *waits, u64 time_ns);

// Lists the threads that are off the CPU. Drain before the next call, to keep samples in order.
void bpf_off_cpu_list(struct bpf_off_cpu *waits);

// The same for only those that have been off it for a while, and that no earlier call has listed,
// unless `again`. They are delivered as open waits.
void bpf_off_cpu_list_long(struct bpf_off_cpu *waits, bool again);

// Delivers a sample for each of them, of its wait so far.
void bpf_off_cpu_deliver(struct bpf_off_cpu *waits, struct collector *collector);

void bpf_off_cpu_close(struct bpf_off_cpu *waits);

// Everything that the two records say alike.
struct raw_sample bpf_raw_sample(const struct sample_record *record);

// Cut to the time between the start and the stop, since the tracepoints are there for longer.
struct wait_details bpf_recorded_wait(const struct bpf_off_cpu *waits,
                                      const struct wait_details *details);

// The bpf engine's events. Like its clocks they are open on every CPU, whatever runs there, and the
// program drops those that are not ours.
#pragma once

#include "engine/bpf/loader.h"
#include "engine/event/call_filter.h"

struct bpf_attachment {
    int event_fd, link_fd;
    int witness_fd; // -1, or an event that counts on while the kernel throttles this one.
};

struct bpf_event {
    const struct event_spec *spec;
    vector(struct bpf_attachment) attachments; // By CPU, or one for all.
    struct call_filter filter;
    // Count a software event in the target alone, also when the kernel skips the program.
    vector(int) thread_witnesses;
    bool lacks_witness;
};

// All zeros has none.
struct bpf_events {
    struct sampler_bpf *program;
    struct shared_tables *shared; // NULL until they begin.
    vector(struct bpf_event) all;
    bool is_started;
};

// Before the program is loaded. The second is for a successor of `first`.
void bpf_events_enable(struct sampler_bpf *program, const struct source_options *options);
void bpf_events_enable_like(struct sampler_bpf *program, const struct sampler_bpf *first);

void bpf_events_open(struct bpf_events *events, struct sampler_bpf *program,
                     const struct source_options *options);
void bpf_events_close(struct bpf_events *events);

// For the listener of the side band.
must_use struct error *bpf_events_follow(struct bpf_events *events, int pid, unsigned long flags);
void bpf_events_note_process(struct bpf_events *events, struct collector *collector, u32 pid);

// After the target has been subscribed to.
must_use struct error *bpf_events_start(struct bpf_events *events, struct collector *collector,
                                        const u32_vector *cpus);

// From now on they become samples.
void bpf_events_begin(struct bpf_events *events, struct shared_tables *shared);

// For a CPU that has come online since, also if it was before.
must_use struct error *bpf_events_add_cpu(struct bpf_events *events, u32 cpu);

// Has the events run the programs of `successor` from now on.
must_use struct error *bpf_events_hand_over(struct bpf_events *events,
                                            const struct sampler_bpf *successor);

// Tells the collector what each event lacks.
void bpf_events_stop(struct bpf_events *events, struct collector *collector);

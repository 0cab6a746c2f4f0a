// The bpf engine's state, for source.c and records.c.
#pragma once

#include "engine/bpf/events.h"
#include "engine/bpf/off_cpu.h"
#include "engine/bpf/tables.h"
#include "engine/bpf/ticks.h"
#include "engine/perf_event/side_band.h"
#include "target/memory/copied_memory.h"

// What came for one CPU's next sample.
struct cpu_copies {
    u64 time_ns;
    struct copied_memory memory;
    guessed_steps guesses;
};

struct bpf_source {
    struct source source;
    struct source_options options;
    struct collector *collector;

    struct sampler_bpf *program;
    struct sampler_bpf *reloaded; // NULL, or what walks stacks in its place.
    u32 walkers;                  // Those that have been loaded, or have failed to be.
    struct shared_tables *shared;
    struct ring_buffer *ring;
    struct bpf_ticks ticks;
    struct side_band band;
    struct kernel_tables tables;
    struct bpf_off_cpu waits;
    struct bpf_events events;
    vector(struct cpu_copies) copies; // By CPU.
    vector(struct native_frame) native;
    stepped_frames steps;

    u64 events_until_ns;
    u64 stopped_ns; // 0 until then.
    u64 next_listing_ns;
    u64 reported_losses;
    u32 round_records, round_copies;
};

// Hands one of the ring's records to the collector. Returns -EAGAIN to end the round.
int bpf_on_record(void *context, void *data, size_t size);

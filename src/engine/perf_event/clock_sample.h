// The samples of a perf clock, with registers and a copy of the stack: how to ask for them, and how
// to read them out of a ring.
#pragma once

#include "engine/event_queue.h"
#include "engine/perf_event/ring.h"

enum { CLOCK_SAMPLE_FULL_COPY_BYTES = 65528 };

// Samples the kernel too, where that is permitted.
struct perf_event_attr clock_sample_attributes(u64 period_ns, u32 copy_bytes);

// Has each sample wake its reader, and each switch of a sampled thread leave a record.
void clock_sample_ask_for_preemption(struct perf_event_attr *attributes);

// What the kinds of record that such a clock writes have in common.
struct clock_record {
    u32 type, size;
    u32 pid, tid;
    u64 time_ns;
    u64 id;          // Of the event.
    u64 address;     // Of a sample at a page fault.
    u64 lost;        // Of a PERF_RECORD_LOST.
    bool is_leaving; // Of a PERF_RECORD_SWITCH or its like: the thread leaves the CPU.
};

// Both are about the ring's next record, and leave it there. `scratch` is any buffer.
// False if there is none.
bool clock_record_peek(const struct perf_ring *ring, struct buffer *scratch,
                       struct clock_record *out);
// NULL if it is malformed. The caller owns the result.
struct taken_sample *clock_sample_read(const struct perf_ring *ring,
                                       const struct clock_record *record, struct buffer *scratch);

// The same for the sample of an event whose attributes were made from a clock's. They may ask for
// its period, which becomes the sample's weight, and for the size of the page at its address.
struct taken_sample *clock_sample_read_event(const struct perf_ring *ring,
                                             const struct clock_record *record,
                                             const struct perf_event_attr *attributes,
                                             struct buffer *scratch);
u64 clock_sample_page_bytes(const struct perf_ring *ring, const struct clock_record *record,
                            struct buffer *scratch);

bool clock_record_is_switch(const struct clock_record *record);

// Whether the sample's stack is still the same in `memory`, as far as both reach.
bool clock_sample_matches(const struct taken_sample *sample, struct memory *memory);

// The kernel's perf records about processes: MMAP, MMAP2, COMM, FORK, EXIT and LOST.
#pragma once

#include "collect/collector_events.h"
#include "collect/collector_samples.h"

// `body` follows the perf_event_header. Other types, and malformed records, are ignored.
void perf_record_apply(struct collector *collector, u32 type, u16 misc, struct bytes body,
                       u64 time_ns);

// False unless it is a well-formed record of a mapping of code. The time is left at 0.
bool perf_record_mapping(u32 type, u16 misc, struct bytes body, struct mapping_event *out);

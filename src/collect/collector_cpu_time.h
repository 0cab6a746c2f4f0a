// How a source accounts for CPU time that it has no sample of.
#pragma once

#include "collect/collector.h"
#include "collect/ledger/ledger.h"

// CPU time of that thread, up to that moment, for which there is no stack. It goes to the main
// thread if the thread is unknown. Samples that were lost are also for collector_lost to count,
// before this.
void collector_unattributed(struct collector *collector, u32 pid, u32 tid, u64 time_ns, u64 cpu_ns,
                            enum unattributed_cause cause);

// From the first to the second, the CPU time that neither samples nor the call above explain is
// written down as unattributed. Open it once the running processes are adopted. Close it just
// before the clocks stop; the next collector_advance does the rest.
void collector_open_ledger(struct collector *collector, struct ledger_options options);
void collector_close_ledger(struct collector *collector);

// Up to that much time has gone unsampled, and it is not known whose. collector_lost says so too.
void collector_note_gap(struct collector *collector, enum unattributed_cause cause, u64 cpu_ns);

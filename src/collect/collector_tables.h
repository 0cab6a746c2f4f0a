// For a source that walks stacks with tables of its own, as the kernel program does.
#pragma once

#include "collect/collector.h"
#include "collect/stack/symbolizer.h"
#include "collect/stack/unwind.h"

// The observer is told which code is in use. The source asks for the processes whose tables are
// due. One that has ended is due too.
void collector_observe_code(struct collector *collector, struct code_observer observer);
struct process *collector_next_due(struct collector *collector);
void collector_make_all_due(struct collector *collector);
struct rule_cache *collector_rules(struct collector *collector);

// It is called without the lock, until the last flush.
void collector_name_kernel_with(struct collector *collector, struct kernel_namer namer);

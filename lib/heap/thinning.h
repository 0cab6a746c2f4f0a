// Keeps the cost of sampling to a share of the time. While a process is over its budget, a chosen
// allocation is kept with a chance of 2^-n, and then weighs 2^n times as much. That chance depends
// only on the past, so the estimates stay unbiased.
//
// Each class of sizes has an account of its own, so that a loop over one large buffer does not hide
// a leak of small blocks, nor a spike of another size.
#pragma once

#include "heap/process.h"

#pragma GCC visibility push(hidden)

uint32_t heap_thinning_halvings(size_t size, uint64_t now_ns);
void heap_thinning_charge(size_t size, uint64_t start_ns, uint64_t end_ns);

#pragma GCC visibility pop

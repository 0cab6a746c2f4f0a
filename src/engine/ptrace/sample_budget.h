// How many samples a thread is owed. A sampler outside the kernel meets threads at ticks of the
// wall clock, and cannot tell one that runs from one that waits for a CPU. So it keeps a budget:
// each sample pays for one period of the thread's CPU time.
#pragma once

#include "base/types.h"

struct sample_budget {
    u64 period_ns;
    u64 phase_ns; // Of no significance, but spread evenly over a period among threads.
    u64 paid_ns;
    u64 mark_ns, mark_cpu_ns; // Its share of a CPU is measured from here.
};

// The thread had used `cpu_ns` at `time_ns`, and is owed nothing for that.
struct sample_budget sample_budget_new(u64 period_ns, u64 seed, u64 time_ns, u64 cpu_ns);

// Of one CPU, since the last payment.
double sample_budget_share(const struct sample_budget *budget, u64 time_ns, u64 cpu_ns);

// The samples to take of a thread that is found running. One that has a CPU to itself gets its
// sample for the period that begins, so that even a life of less than one period has its chance.
u64 sample_budget_due(const struct sample_budget *budget, u64 time_ns, u64 cpu_ns);

// Pays for that many samples, which may be none, and measures the share anew.
void sample_budget_pay(struct sample_budget *budget, u64 samples, u64 time_ns, u64 cpu_ns);

// The whole periods that are past and not paid for.
u64 sample_budget_overdue(const struct sample_budget *budget, u64 cpu_ns);

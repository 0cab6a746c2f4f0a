#include "engine/ptrace/sample_budget.h"

#include "base/map.h"

struct sample_budget sample_budget_new(u64 period_ns, u64 seed, u64 time_ns, u64 cpu_ns)
{
    u64 phase_ns = hash_bytes(&seed, sizeof(seed)) % period_ns;
    return (struct sample_budget){ period_ns, phase_ns, cpu_ns, time_ns, cpu_ns };
}

double sample_budget_share(const struct sample_budget *budget, u64 time_ns, u64 cpu_ns)
{
    u64 elapsed_ns = max_u64(excess_u64(time_ns, budget->mark_ns), 1);
    return (double)min_u64(excess_u64(cpu_ns, budget->mark_cpu_ns), elapsed_ns) /
           (double)elapsed_ns;
}

u64 sample_budget_due(const struct sample_budget *budget, u64 time_ns, u64 cpu_ns)
{
    double share = sample_budget_share(budget, time_ns, cpu_ns);
    u64 advance_ns =
        budget->phase_ns + (u64)(share * (double)(budget->period_ns - budget->phase_ns));
    return sample_budget_overdue(budget, cpu_ns + advance_ns);
}

void sample_budget_pay(struct sample_budget *budget, u64 samples, u64 time_ns, u64 cpu_ns)
{
    budget->paid_ns += samples * budget->period_ns;
    budget->mark_ns = time_ns;
    budget->mark_cpu_ns = cpu_ns;
}

u64 sample_budget_overdue(const struct sample_budget *budget, u64 cpu_ns)
{
    return excess_u64(cpu_ns, budget->paid_ns) / budget->period_ns;
}

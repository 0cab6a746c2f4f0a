// Which ticks of a CPU's clock become samples, and what the time between two of them says.
// engine/perf_event/clock_period.h explains why there are more ticks than samples.
#pragma once

#include "bpf/maps.h"

enum { INTERRUPT_NS = 100 * 1000, SILENCE_NS = 20 * 1000 * 1000, SLOW_RUN = 4 };

// No living clock is silent for this long, though a whole virtual machine may be.
walk_inline bool clock_is_silent(const struct cpu_ticks *ticks, u64 now_ns)
{
    return now_ns - ticks->last_ns > 4 * (u64)settings.period_ns + SILENCE_NS;
}

walk_inline void note_cost(struct cpu_ticks *ticks, u64 cost_ns)
{
    ticks->cost_ns = cost_ns;
    ticks->slow_samples = cost_ns > settings.period_ns / 2 ? ticks->slow_samples + 1 : 0;
}

// The kernel skips the ticks that fall into a sample. Any longer gap is a hypervisor's, and so is
// that of a single slow sample: those are nobody's CPU time.
walk_inline u64 skipped_time(const struct cpu_ticks *ticks, u64 gap_ns)
{
    if (!ticks->cost_ns || ticks->slow_samples < SLOW_RUN || gap_ns < settings.period_ns)
        return 0;
    u64 most_ns = 2 * ticks->cost_ns + INTERRUPT_NS;
    return gap_ns - settings.period_ns < most_ns ? gap_ns - settings.period_ns : most_ns;
}

// For every tick, whatever it meets. 0 if it is to be dropped. Inlined, it would make the verifier
// of Linux 7.3 go over the whole program twice.
__noinline int admit_tick(struct cpu_ticks *ticks, u64 now_ns)
{
    struct shared_tables *tables = shared_tables();
    if (!ticks || !tables)
        return 0;
    u64 gap_ns = now_ns - ticks->last_ns;
    u64 skipped_ns = skipped_time(ticks, gap_ns);
    if (skipped_ns)
        __sync_fetch_and_add(&tables->skipped_ns, skipped_ns);
    bool is_new_clock = ticks->last_ns < tables->clock_opened_ns && clock_is_silent(ticks, now_ns);
    ticks->unsampled_ns += is_new_clock ? gap_ns : skipped_ns;
    ticks->last_ns = now_ns;
    ticks->cost_ns = 0;

    // A change of period starts the timer anew, so a gap may be of nearly two.
    gap_ns -= skipped_ns;
    if (gap_ns > 2 * (u64)settings.period_ns)
        gap_ns = settings.period_ns;
    u32 random = hash_word(0, now_ns); // The clock's jitter serves, and needs no call.
    return tables->slow_tick_ns ||
           !thinning_drops(&ticks->thinning, gap_ns, settings.period_ns, random);
}

// Of a thread's time since its last tick, what this one may stand for.
walk_inline u64 less_unsampled(const struct cpu_ticks *ticks, u64 cpu_ns)
{
    if (!ticks->unsampled_ns || cpu_ns <= settings.period_ns)
        return cpu_ns;
    u64 spare_ns = cpu_ns - settings.period_ns;
    return cpu_ns - (ticks->unsampled_ns < spare_ns ? ticks->unsampled_ns : spare_ns);
}

// Clocks and their thinning, against simulated programs of any frequency.
#include <math.h>
#include <stdlib.h>

#include "bpf/thinning.h"
#include "engine/perf_event/clock_period.h"
#include "engine/perf_event/ring.h"
#include "support/unit.h"

enum { PERIOD_NS = 1001001 };

static void thinning_keeps_one_tick_for_each_period(void **state)
{
    unsigned seed = 1;
    for (u64 tick_ns = PERIOD_NS; tick_ns > PERIOD_NS * 3 / 4; tick_ns -= 7919) {
        struct thinning thinning = { 0 };
        u64 kept = 0;
        for (u64 ticks = 1; ticks <= 5000; ticks++) {
            kept += !thinning_drops(&thinning, tick_ns, PERIOD_NS, (u32)rand_r(&seed));
            assert_true(fabs((double)kept - (double)(ticks * tick_ns) / PERIOD_NS) < 2);
        }
    }
}

// With a fixed point, a tick of 7/8 of a period would always lose the same one of eight.
static void thinning_gives_every_tick_the_same_chance(void **state)
{
    enum { CYCLE = 8, CYCLES = 20000 };
    unsigned seed = 2;
    struct thinning thinning = { 0 };
    u32 dropped[CYCLE] = { 0 };
    for (u32 tick = 0; tick < CYCLE * CYCLES; tick++)
        dropped[tick % CYCLE] += thinning_drops(&thinning, 7000, 8000, (u32)rand_r(&seed));
    for (size_t i = 0; i < CYCLE; i++)
        assert_in_range(dropped[i], CYCLES / CYCLE * 9 / 10, CYCLES / CYCLE * 11 / 10);
}

// A change of period starts the timer anew.
static void thinning_makes_up_for_late_ticks(void **state)
{
    unsigned seed = 3;
    struct thinning thinning = { 0 };
    u64 kept = 0, time_ns = 0;
    for (u32 tick = 1; tick <= 50000; tick++) {
        u64 gap_ns = PERIOD_NS * 9 / 10 + (tick % 16 ? 0 : (u64)rand_r(&seed) % PERIOD_NS);
        time_ns += gap_ns;
        kept += !thinning_drops(&thinning, gap_ns, PERIOD_NS, (u32)rand_r(&seed));
    }
    assert_in_range(kept, time_ns / PERIOD_NS - 5, time_ns / PERIOD_NS + 5);
}

static double first_phase_share(u64 tick_ns, double frequency_hz, u32 ticks)
{
    u32 hits = 0;
    for (u32 tick = 0; tick < ticks; tick++)
        hits += fmod((double)(tick * tick_ns) * frequency_hz / NS_PER_S, 1) < 0.25;
    return (double)hits / ticks;
}

static void a_lasting_period_suits_the_usual_frequencies(void **state)
{
    static const u32 rates[] = { 19, 99, 100, 999, 1000 };

    for (size_t i = 0; i < array_count(rates); i++) {
        const double rate = rates[i];
        const double frequencies[] = { rate, rate / 3, 2 * rate, 1000, 250, 1024, 60 };
        for (int draw = 0; draw < 50; draw++) {
            u64 tick_ns = clock_period_ns(rates[i]);
            for (size_t j = 0; j < array_count(frequencies); j++)
                assert_true(fabs(first_phase_share(tick_ns, frequencies[j], 2000) - 0.25) < 0.05);
        }
    }
}

static void periods_stay_within_the_kernel_s_limit(void **state)
{
    u32 limit_hz = (u32)min_u64(perf_rate_limit_hz(), 100000);
    for (int draw = 0; draw < 100; draw++) {
        assert_true(clock_period_draw_ns(limit_hz, NS_PER_S) > NS_PER_S / limit_hz);
        assert_in_range(clock_period_draw_ns(limit_hz / 2, NS_PER_S), NS_PER_S / limit_hz,
                        NS_PER_S / (limit_hz / 2));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(thinning_keeps_one_tick_for_each_period),
        cmocka_unit_test(thinning_gives_every_tick_the_same_chance),
        cmocka_unit_test(thinning_makes_up_for_late_ticks),
        cmocka_unit_test(a_lasting_period_suits_the_usual_frequencies),
        cmocka_unit_test(periods_stay_within_the_kernel_s_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

// How often slow maps are read.
#include "base/clock.h"
#include "engine/ptrace/maps_poller.h"
#include "support/unit.h"

#define START_NS (100 * NS_PER_S)
#define SAMPLE_INTERVAL_NS (10 * NS_PER_MS)

// How many of that many samples in a row may read the maps.
static u32 count_readings(u32 samples, u64 cost_ns)
{
    struct maps_poller watch = { 0 };
    u32 readings = 0;
    for (u32 i = 0; i < samples; i++) {
        u64 time_ns = START_NS + i * SAMPLE_INTERVAL_NS;
        if (time_ns >= watch.next_read_ns) {
            maps_poller_charge(&watch, time_ns, cost_ns);
            readings++;
        }
    }
    return readings;
}

static void slow_maps_are_read_at_every_sample_of_a_start(void **state)
{
    assert_int_equal(count_readings(25, 7 * NS_PER_MS), 25);
}

static void slow_maps_get_a_tenth_of_a_long_run(void **state)
{
    // 1,000 s, of which 100 s pay for 20,000 readings.
    assert_in_range(count_readings(100000, 5 * NS_PER_MS), 20000, 20050);
}

static void quick_maps_are_always_read(void **state)
{
    assert_int_equal(count_readings(100000, NS_PER_MS), 100000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slow_maps_are_read_at_every_sample_of_a_start),
        cmocka_unit_test(slow_maps_get_a_tenth_of_a_long_run),
        cmocka_unit_test(quick_maps_are_always_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

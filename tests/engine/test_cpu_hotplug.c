// Which CPUs are taken to have been offline. A pipe stands in for a CPU's event.
#include <unistd.h>

#include "base/scope.h"
#include "engine/perf_event/cpu_hotplug.h"
#include "support/unit.h"

// No machine has it, so no event is opened in place of one that has ended.
enum { CPU = 1 << 16, ENABLED_NS = 1000 };

// The event's time stands still for that many readings, and then moves.
static bool keeps_its_event(int still_readings)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    for (int i = 0; i <= still_readings; i++) {
        u64 values[2] = { 0, ENABLED_NS + (i == still_readings) };
        assert_int_equal(write(ends[1], values, sizeof(values)), sizeof(values));
    }
    close(ends[1]);

    scoped(cpu_hotplug_free) struct cpu_hotplug hotplug = { 0 };
    while (hotplug.cpus.count < CPU)
        vector_push(&hotplug.cpus, (struct watched_cpu){ .fd = -1 });
    vector_push(&hotplug.cpus, (struct watched_cpu){ ends[0], ENABLED_NS });
    scoped(vector_release) u32_vector online = { 0 };
    scoped(vector_release) u32_vector returned = { 0 };
    vector_push(&online, CPU);
    cpu_hotplug_check(&hotplug, &online, &returned);
    return hotplug.cpus.items[CPU].fd >= 0;
}

// Readings are a millisecond apart, and a kernel ticks at 100 Hz or more.
static void a_coarse_clock_is_not_a_cpu_that_was_offline(void **state)
{
    assert_true(keeps_its_event(1));
    assert_true(keeps_its_event(2));
    assert_true(keeps_its_event(11));
}

static void an_event_whose_time_stands_still_is_given_up(void **state)
{
    assert_false(keeps_its_event(100));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_coarse_clock_is_not_a_cpu_that_was_offline),
        cmocka_unit_test(an_event_whose_time_stands_still_is_given_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

// How the side band, and the source that it serves, follow CPUs that come online.
#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "collect/collector_cpu_time.h"
#include "engine/perf_event/side_band.h"

#define CHECK_INTERVAL_NS (90 * NS_PER_MS)

// A check interrupts every CPU. With many, they draw apart so as to take this share of our time.
enum { CHECK_SHARE = 2000 };

static struct error *revive(struct side_band *band, u32 cpu)
{
    struct error *err = perf_rings_revive(&band->rings, cpu);
    if (!err)
        err = perf_rings_revive(&band->data_rings, cpu);
    if (!err && band->sample_rings)
        err = perf_rings_revive(band->sample_rings, cpu);
    if (!err && band->listener.on_cpu)
        err = band->listener.on_cpu(band->listener.context, cpu);
    return err;
}

static void note_failure(struct collector *collector, struct error *err)
{
    if (!err)
        return;
    scoped(memory_free) char *note =
        text_format("a CPU that came online is not sampled: %s", err->message);
    collector_note(collector, note);
    error_free(err);
}

void side_band_watch_cpus(struct side_band *band, const struct target *target)
{
    band->has_cpu_events =
        band->listener.on_cpu || target->kind == TARGET_CGROUP || target->kind == TARGET_SYSTEM;
    scoped(vector_release) u32_vector returned = { 0 };
    error_free(perf_online_cpus(&band->online));
    if (band->has_cpu_events)
        cpu_hotplug_check(&band->cpu_hotplug, &band->online, &returned);
    band->cpus_checked_ns = clock_now_ns();
    band->cpus_due_ns = band->cpus_checked_ns + CHECK_INTERVAL_NS;
}

void side_band_check_cpus(struct side_band *band, struct collector *collector, u64 now_ns)
{
    if (!band->cpus_due_ns || now_ns < band->cpus_due_ns)
        return;
    u64 start_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    scoped(vector_release) u32_vector returned = { 0 };
    band->online.count = 0;
    error_free(perf_online_cpus(&band->online));
    if (band->has_cpu_events)
        cpu_hotplug_check(&band->cpu_hotplug, &band->online, &returned);
    u64 cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;
    for (size_t i = 0; i < returned.count; i++)
        note_failure(collector, revive(band, returned.items[i]));

    // One that was plugged in after the start has no ring.
    u64 unsampled_count = returned.count;
    for (size_t i = 0; band->sample_rings && i < band->online.count; i++)
        unsampled_count += !perf_rings_find(band->sample_rings, band->online.items[i]);
    collector_note_gap(collector, UNATTRIBUTED_CPU_OFFLINE,
                       unsampled_count * (clock_now_ns() - band->cpus_checked_ns));
    band->cpus_checked_ns = now_ns;
    band->cpus_due_ns =
        now_ns + max_u64(CHECK_INTERVAL_NS, min_u64(CHECK_SHARE * cost_ns, NS_PER_S / 2));
}

#include "engine/perf_event/cpu_hotplug.h"

#include "base/clock.h"
#include "base/scope.h"
#include "engine/perf_event/ring.h"

static u64 read_enabled_ns(int fd)
{
    u64 values[2] = { 0 };
    return read(fd, values, sizeof(values)) > 0 ? values[1] : 0;
}

// Where the kernel distrusts the processor's counter, an event's time moves only at its ticks.
static bool time_moves_on(const struct watched_cpu *cpu)
{
    enum { LOOKS = 12 }; // A millisecond apart, and so for longer than the longest tick.

    for (int look = 0; look < LOOKS; look++) {
        if (read_enabled_ns(cpu->fd) > cpu->enabled_ns)
            return true;
        nanosleep(&(struct timespec){ .tv_nsec = NS_PER_MS }, NULL);
    }
    return false;
}

// The time of an event that has ended stands still.
static bool is_alive(struct watched_cpu *cpu, u64 elapsed_ns)
{
    if (cpu->fd < 0)
        return false;
    u64 before_ns = cpu->enabled_ns;
    cpu->enabled_ns = read_enabled_ns(cpu->fd);
    return cpu->enabled_ns - before_ns > elapsed_ns / 100 * 99 || time_moves_on(cpu);
}

static bool watch_cpu(struct watched_cpu *cpu, u32 number)
{
    struct perf_event_attr attributes = perf_dummy_attributes();
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
    fd_close(&cpu->fd);
    *cpu = (struct watched_cpu){ .fd = perf_event_open(&attributes, -1, number, 0) };
    return cpu->fd >= 0;
}

void cpu_hotplug_check(struct cpu_hotplug *hotplug, const u32_vector *online, u32_vector *returned)
{
    u64 now_ns = clock_now_ns();
    for (size_t i = 0; i < online->count; i++) {
        u32 number = online->items[i];
        while (hotplug->cpus.count <= number)
            vector_push(&hotplug->cpus, (struct watched_cpu){ .fd = -1 });
        struct watched_cpu *cpu = &hotplug->cpus.items[number];
        if (!is_alive(cpu, now_ns - hotplug->checked_ns) && watch_cpu(cpu, number))
            vector_push(returned, number);
    }
    hotplug->checked_ns = now_ns;
}

void cpu_hotplug_free(struct cpu_hotplug *hotplug)
{
    for (size_t i = 0; i < hotplug->cpus.count; i++)
        fd_close(&hotplug->cpus.items[i].fd);
    vector_free(&hotplug->cpus);
}

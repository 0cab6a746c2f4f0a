#include "engine/perf/samples.h"

#include "base/clock.h"
#include "base/scope.h"
#include "engine/perf_event/clock_period.h"
#include "engine/perf_event/clock_sample.h"

enum {
    LARGEST_RING = 4 << 20,
    SMALLEST_WANTED_RING = 1 << 20,
    ALL_RINGS_LIMIT = 64 << 20,
    SAMPLES_PER_RING = 8, // At least.
    WAKE_SHARE = 8,
};

static struct error *start_readers(struct perf_samples *samples,
                                   const struct source_options *options, struct event_queue *queue)
{
    u64 batch = samples->rings.data_size / WAKE_SHARE / samples->attributes.sample_stack_user;
    struct ring_reader_options reading = {
        .queue = queue,
        .programs = &samples->programs,
        .events = &samples->events,
        .may_repeat = options->target.kind == TARGET_PROCESS,
        .nap_ns = options->live_reading && !options->event_count
                      ? batch * samples->attributes.sample_period
                      : 0,
    };
    for (size_t i = 0; i < options->event_count; i++)
        reading.holds_back |= options->events[i].type.period != 0;
    for (size_t i = 0; i < samples->rings.rings.count; i++) {
        struct ring_reader *reader = NULL;
        struct error *err = ring_reader_start(&samples->rings.rings.items[i], &reading, &reader);
        if (err)
            return err;
        vector_push(&samples->readers, reader);
    }
    return NULL;
}

struct error *perf_samples_open(struct perf_samples *samples, const struct source_options *options,
                                const struct perf_rings *news, struct event_queue *queue)
{
    *samples = (struct perf_samples){ .is_open = true };
    live_programs_init(&samples->programs, news, options->live_reading == READ_ALL);
    size_t ring_bytes = LARGEST_RING;
    size_t cpu_count = (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    while (ring_bytes > SMALLEST_WANTED_RING && ring_bytes * cpu_count > ALL_RINGS_LIMIT)
        ring_bytes /= 2;
    struct error *err = perf_rings_open(&samples->rings, ring_bytes, WAKE_SHARE, -1);
    if (err)
        return err;
    u64 copy_bytes =
        min_u64(samples->rings.data_size / SAMPLES_PER_RING, CLOCK_SAMPLE_FULL_COPY_BYTES);
    samples->attributes =
        clock_sample_attributes(clock_period_ns(options->rate_hz), (u32)copy_bytes);
    if (options->live_reading)
        clock_sample_ask_for_preemption(&samples->attributes);
    perf_events_open(&samples->events, options, &samples->rings, &samples->attributes);
    return start_readers(samples, options, queue);
}

struct error *perf_samples_subscribe(struct perf_samples *samples, int pid, unsigned long flags)
{
    return perf_rings_add(&samples->rings, samples->attributes, pid, flags)
               ?: perf_events_subscribe(&samples->events, pid, flags);
}

void perf_samples_describe(struct perf_samples *samples, const struct process *process,
                           bool is_wanted)
{
    bool were_wanted = live_programs_are_wanted(&samples->programs);
    if (process->end_ns)
        live_programs_remove(&samples->programs, process->pid);
    else
        live_programs_set(&samples->programs, process, is_wanted);
    for (size_t i = 0; is_wanted && !were_wanted && i < samples->readers.count; i++)
        ring_reader_wake(samples->readers.items[i]);
}

u64 perf_samples_collect(struct perf_samples *samples, bool is_last)
{
    u64 now_ns = clock_now_ns();
    u64 complete_ns = now_ns;
    for (size_t i = 0; i < samples->readers.count; i++)
        complete_ns =
            min_u64(complete_ns, ring_reader_collect(samples->readers.items[i], now_ns, is_last));
    return complete_ns;
}

void perf_samples_close(struct perf_samples *samples)
{
    if (!samples->is_open)
        return;
    for (size_t i = 0; i < samples->readers.count; i++)
        ring_reader_free(samples->readers.items[i]);
    vector_free(&samples->readers);
    perf_rings_close(&samples->rings);
    perf_events_close(&samples->events);
    live_programs_free(&samples->programs);
}

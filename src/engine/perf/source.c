#include "engine/perf/source.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/scope.h"
#include "base/text.h"
#include "collect/collector_cpu_time.h"
#include "collect/collector_events.h"
#include "engine/explain_denial.h"
#include "engine/perf/command_lines.h"
#include "engine/perf/missed_ticks.h"
#include "engine/perf/samples.h"
#include "engine/perf_event/clock_sample.h"
#include "engine/perf_event/side_band.h"
#include "recording/language.h"

// An ordinary user's locked memory is better spent on samples.
enum { LEAN_SIDE_BAND_BYTES = 128 << 10 };
enum { SMALLEST_COPY_BYTES = 16 << 10 };

struct perf_source {
    struct source source;
    struct source_options options;
    struct collector *collector;

    struct event_queue queue;
    struct side_band band;
    struct perf_samples samples;
    struct command_lines command_lines;
    struct missed_ticks missed;
    bool has_stopped;
};

// Whether a process's memory is read at its samples.
struct live_reading_state {
    bool was_offered;
    u64 since_ns; // Its managed frames are read from then on; 0 if they are not.
};

static const struct slot_type reading_slot = { .size = sizeof(struct live_reading_state) };

static struct live_reading_state *reading_of(struct process *process)
{
    return slots_get(&process->slots, &reading_slot);
}

static struct error *on_subscribe(void *context, int pid, unsigned long flags)
{
    return perf_samples_subscribe(&((struct perf_source *)context)->samples, pid, flags);
}

static void note_lack_of_frames(struct perf_source *perf, const struct process *process,
                                const char *reason)
{
    for (u32 i = 0; i < process->runtimes->configs.count; i++) {
        const struct runtime_ops *ops = process->runtimes->items[i]->ops;
        const char *lack = ops->has_only_labels ? "labels are left out"
                           : ops->stepper       ? "frames are named only from a perf map"
                                                : "frames are left out";
        scoped(memory_free) char *note =
            text_format("%s %s%s", language_named(ops->name).title, lack, reason);
        collector_note(perf->collector, note);
    }
}

static void note_lateness(struct perf_source *perf, const struct process *process,
                          const char *advice)
{
    scoped(memory_free) char *reason =
        text_format(", since a perf sample comes too late to read them. %s", advice);
    note_lack_of_frames(perf, process, reason);
}

static void offer_reading(struct perf_source *perf, struct process *process, u64 time_ns)
{
    // Labels alone are not worth taking the CPU from the target, unless that was asked for.
    if (perf->options.live_reading != READ_ALL && !runtime_set_has_frames(process->runtimes)) {
        note_lateness(perf, process, "--engine bpf or ptrace shows them.");
        return;
    }
    reading_of(process)->was_offered = true;
    if (perf->options.live_reading == READ_NONE) {
        note_lateness(perf, process, "Any other --engine shows them.");
        return;
    }
    struct target target = { .kind = TARGET_PROCESS, .pid = process->pid };
    struct error *err = permission_probe_ptrace(&target, false);
    if (err)
        note_lateness(perf, process, err->message);
    else
        reading_of(process)->since_ns = time_ns;
    if (!err && perf->options.live_reading == READ_MANAGED)
        perf->source.engine = "perf+ptrace";
    error_free(err);
}

static void on_news(void *context, u32 pid, u64 time_ns)
{
    struct perf_source *perf = context;
    struct process *process = collector_process(perf->collector, pid, UINT64_MAX);
    perf_events_note_process(&perf->samples.events, perf->collector, pid);
    if (!process)
        return;
    if (!process->end_ns)
        command_lines_await(&perf->command_lines, process);
    struct live_memory live = live_memory_of(pid);
    if (!process->end_ns)
        collector_prepare_runtimes(perf->collector, process, &live.memory);
    if (!process->end_ns && process->runtimes && !reading_of(process)->was_offered)
        offer_reading(perf, process, time_ns);
    if (perf->options.live_reading != READ_NONE)
        perf_samples_describe(&perf->samples, process,
                              perf->options.live_reading == READ_ALL ||
                                  reading_of(process)->since_ns);
}

// False if they are wanted, and the thread had run on before they could be read.
static bool settle_managed(struct perf_source *perf, struct process *process,
                           struct taken_sample *sample)
{
    struct raw_sample *raw = &sample->raw;
    u64 since_ns = process->runtimes ? reading_of(process)->since_ns : 0;
    bool is_wanted = since_ns && raw->time_ns >= since_ns;
    if (is_wanted && sample->is_out_of_reach) {
        note_lack_of_frames(perf, process, " on the CPUs that are not in stackline's cpuset");
        is_wanted = false;
    }
    raw->lacks_managed = !is_wanted;
    bool has_walks = is_wanted && sample->configs_stamp == process->runtimes->configs.stamp;
    if (!has_walks)
        managed_stack_clear(&sample->managed);
    return !is_wanted || has_walks || raw->native_status == NATIVE_ROOT;
}

// Managed code is copied only with its first sample, which the collector may not keep. False if
// some had been freed by then.
static bool learn_code(struct process *process, struct taken_sample *sample)
{
    struct live_memory live = live_memory_of(sample->raw.tid);
    struct layered_memory memory = layered_memory_of(&sample->memory.memory, &live.memory);
    bool has_all = true;
    for (struct code_cursor code = { 0 };
         sample->brings_code && managed_stack_next_code(&sample->managed, &code);) {
        struct runtime *runtime = runtime_set_find(process->runtimes, code.runtime);
        has_all &= runtime->ops->symbolize(runtime, &memory.memory, code.frame,
                                           &(struct managed_symbol){ 0 });
    }
    return has_all;
}

static bool prepare_sample(void *context, struct taken_sample *sample)
{
    struct perf_source *perf = context;
    struct raw_sample *raw = &sample->raw;
    struct process *process = collector_process(perf->collector, raw->pid, raw->time_ns);
    raw->tick_ns = perf->samples.attributes.sample_period;
    if (!process)
        return true;
    struct live_memory live = live_memory_of(raw->tid);
    if (collector_prepare_runtimes(perf->collector, process, &live.memory))
        on_news(perf, raw->pid, raw->time_ns);
    command_lines_recover(
        process, collector_process(perf->collector, raw->pid, sample->arguments_ns), sample);
    bool has_frames = settle_managed(perf, process, sample);
    // No other sample can stand in for an event's. Its stack says what it lacks.
    if (raw->type) {
        learn_code(process, sample);
        return true;
    }
    if (!has_frames || sample->is_partial || !learn_code(process, sample)) {
        missed_ticks_add(&perf->missed, raw);
        return false;
    }
    missed_ticks_make_up(&perf->missed, sample);
    return true;
}

static void perf_drain(struct source *source)
{
    struct perf_source *perf = (struct perf_source *)source;
    u64 complete_ns = perf_samples_collect(&perf->samples, perf->has_stopped);
    queued_events events = event_queue_take_until(&perf->queue, perf->collector, complete_ns);
    side_band_drain(&perf->band, perf->collector);
    if (command_lines_read(&perf->command_lines))
        side_band_drain(&perf->band, perf->collector);
    command_lines_settle(&perf->command_lines, perf->collector);
    queued_events_deliver(&events, perf->collector, prepare_sample, perf);
    missed_ticks_expire(&perf->missed, perf->has_stopped ? UINT64_MAX : complete_ns);
    if (perf->has_stopped)
        perf_events_note_missing(&perf->samples.events, perf->collector);
    collector_advance(perf->collector, complete_ns);
}

static void note_limits(struct perf_source *perf)
{
    const struct perf_event_attr *attributes = &perf->samples.attributes;
    if (attributes->sample_stack_user == CLOCK_SAMPLE_FULL_COPY_BYTES ||
        perf->options.live_reading == READ_ALL)
        return;
    scoped(memory_free) char *note =
        text_format("locked memory is short, so only %u KB of each stack are copied, not 64. "
                    "To raise the limit: ulimit -l",
                    attributes->sample_stack_user >> 10);
    collector_note(perf->collector, note);
}

static struct error *perf_start(struct source *source, struct collector *collector)
{
    struct perf_source *perf = (struct perf_source *)source;
    perf->collector = collector;
    perf->missed = missed_ticks_new(collector, perf->samples.attributes.sample_period);
    note_limits(perf);
    perf_events_note_limits(&perf->samples.events, collector);
    perf->band.listener = (struct side_band_listener){ on_subscribe, on_news, perf, NULL };
    perf->band.sample_rings = &perf->samples.rings;
    const struct target *target = &perf->options.target;
    struct error *err = side_band_subscribe(&perf->band, target, collector, NULL, NULL);
    struct ledger_options ledger = {
        .period_ns = NS_PER_S / perf->options.rate_hz,
        .tick_ns = perf->samples.attributes.sample_period,
        .clocks_follow_threads = target->kind == TARGET_COMMAND || target->kind == TARGET_PROCESS,
        .excludes_kernel = perf->samples.attributes.exclude_kernel,
    };
    if (!err)
        collector_open_ledger(collector, ledger);
    return err;
}

static void perf_stop(struct source *source)
{
    struct perf_source *perf = (struct perf_source *)source;
    collector_close_ledger(perf->collector);
    perf_events_stop(&perf->samples.events);
    perf_rings_close_events(&perf->samples.rings);
    perf->has_stopped = true;
}

static void perf_close(struct source *source)
{
    struct perf_source *perf = (struct perf_source *)source;
    perf_rings_close_events(&perf->samples.rings);
    perf_samples_close(&perf->samples);
    side_band_close(&perf->band);
    missed_ticks_free(&perf->missed);
    command_lines_free(&perf->command_lines);
    event_queue_close(&perf->queue);
    free(perf);
}

struct error *perf_source_open(const struct source_options *options, struct source **out)
{
    struct perf_source *perf = alloc_new(struct perf_source);
    perf->source = (struct source){ "perf",    perf_start, perf_drain,
                                    perf_stop, perf_close, .sees_waits = false };
    perf->options = *options;
    if (options->live_reading == READ_ALL)
        perf->source.engine = "ptrace";

    struct error *err = event_queue_open(&perf->queue, options->epoll_fd);
    if (!err)
        err = permission_probe_perf(&options->target);
    if (!err)
        err = perf_check_rate(options->rate_hz);
    if (!err)
        err = side_band_open(&perf->band, geteuid() ? LEAN_SIDE_BAND_BYTES : SIDE_BAND_BYTES,
                             options->epoll_fd);
    if (!err)
        err = perf_samples_open(&perf->samples, options, &perf->band.rings, &perf->queue);
    if (!err && options->live_reading != READ_ALL &&
        perf->samples.attributes.sample_stack_user < SMALLEST_COPY_BYTES)
        err = explain_denied_rings(EPERM);
    if (err)
        perf_close(&perf->source);
    else
        *out = &perf->source;
    return err;
}

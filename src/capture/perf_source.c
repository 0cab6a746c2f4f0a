#include "capture/perf_source.h"

#include <errno.h>

#include "base/memory.h"
#include "base/scope.h"
#include "base/text.h"
#include "capture/command_lines.h"
#include "capture/obstacle.h"
#include "capture/perf_samples.h"
#include "capture/side_band.h"
#include "capture/tracer.h"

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
    struct tracer *tracer; // For Python processes. NULL if they have to do without.
};

static struct error *on_subscribe(void *context, int pid, unsigned long flags)
{
    return perf_samples_subscribe(&((struct perf_source *)context)->samples, pid, flags);
}

static void note_lack_of_python(struct perf_source *perf, const char *reason)
{
    scoped(memory_free) char *note = text_format(
        "Python frames are left out, since a perf sample comes too late to read them. %s", reason);
    collector_note(perf->collector, note);
}

static void offer_to_tracer(struct perf_source *perf, struct process *process, u64 time_ns)
{
    process->was_offered = true;
    if (!perf->options.may_use_ptrace) {
        note_lack_of_python(perf, "Any other --engine shows them.");
        return;
    }
    struct target target = { .kind = TARGET_PROCESS, .pid = process->pid };
    struct error *err = obstacle_probe_ptrace(&target, perf->options.nonblocking);
    if (err) {
        note_lack_of_python(perf, err->message);
    } else if (perf->tracer) {
        process->handed_over_ns = time_ns;
        tracer_hand_over(perf->tracer, process->pid, time_ns);
        perf->source.engine = "perf+ptrace";
        if (perf->options.nonblocking)
            collector_note(perf->collector, NONBLOCKING_NOTE);
    }
    error_free(err);
}

static void on_news(void *context, u32 pid, u64 time_ns)
{
    struct perf_source *perf = context;
    struct process *process = collector_process(perf->collector, pid, UINT64_MAX);
    if (!process || process->end_ns)
        return;
    bool is_new = !process->was_awaited && process->awaits_details;
    if (is_new && process->earlier && process->earlier->handed_over_ns && perf->tracer)
        tracer_take_back(perf->tracer, pid);
    command_lines_await(&perf->command_lines, process);
    if (process->python && !process->was_offered)
        offer_to_tracer(perf, process, time_ns);
}

static bool prepare_sample(void *context, struct taken_sample *sample)
{
    struct perf_source *perf = context;
    struct raw_sample *raw = &sample->raw;
    struct process *process = collector_process(perf->collector, raw->pid, raw->time_ns);
    if (!raw->lacks_python) // It is the tracer's.
        return process && process->handed_over_ns;
    if (!process)
        return true;
    if (process->handed_over_ns && raw->time_ns >= process->handed_over_ns)
        return false;

    command_lines_recover(process, sample);
    const struct mapping *code =
        address_space_find(&process->space, sample->registers.pc, raw->time_ns);
    if (code && !code->module)
        native_stack_copy_code(&sample->memory, raw->tid, sample->registers.pc);
    return true;
}

static void perf_drain(struct source *source)
{
    struct perf_source *perf = (struct perf_source *)source;
    u64 complete_ns = perf_samples_collect(&perf->samples);
    queued_events events = event_queue_take(&perf->queue, perf->collector);
    side_band_drain(&perf->band, perf->collector);
    if (command_lines_read(&perf->command_lines))
        side_band_drain(&perf->band, perf->collector);
    command_lines_settle(&perf->command_lines, perf->collector);
    queued_events_deliver(&events, perf->collector, prepare_sample, perf);
    collector_advance(perf->collector, complete_ns);
}

static void note_limits(struct perf_source *perf)
{
    const struct perf_event_attr *attributes = &perf->samples.attributes;
    if (attributes->sample_stack_user == PERF_FULL_COPY_BYTES)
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
    note_limits(perf);
    struct error *err = NULL;
    if (perf->options.may_use_ptrace)
        err = tracer_start(&perf->options, true, &perf->queue, &perf->tracer);
    perf->band.listener = (struct side_band_listener){ on_subscribe, on_news, perf };
    if (!err)
        err = side_band_subscribe(&perf->band, &perf->options.target, collector, NULL, NULL);
    return err;
}

static void perf_stop(struct source *source)
{
    struct perf_source *perf = (struct perf_source *)source;
    perf_rings_close_events(&perf->samples.rings);
    tracer_free(take(perf->tracer));
}

static void perf_close(struct source *source)
{
    struct perf_source *perf = (struct perf_source *)source;
    perf_stop(source);
    perf_samples_close(&perf->samples);
    side_band_close(&perf->band);
    command_lines_free(&perf->command_lines);
    event_queue_close(&perf->queue);
    free(perf);
}

struct error *perf_source_open(const struct source_options *options, struct source **out)
{
    struct perf_source *perf = memory_new(struct perf_source);
    perf->source = (struct source){ "perf",    perf_start, perf_drain,
                                    perf_stop, perf_close, .sees_waits = false };
    perf->options = *options;

    struct error *err = event_queue_open(&perf->queue, options->epoll_fd);
    if (!err)
        err = obstacle_probe_perf(&options->target);
    if (!err)
        err = perf_check_rate(options->rate_hz);
    if (!err)
        err = side_band_open(&perf->band, geteuid() ? LEAN_SIDE_BAND_BYTES : SIDE_BAND_BYTES,
                             options->epoll_fd);
    if (!err)
        err = perf_samples_open(&perf->samples, options->rate_hz,
                                options->target.kind == TARGET_PROCESS, &perf->queue);
    if (!err && perf->samples.attributes.sample_stack_user < SMALLEST_COPY_BYTES)
        err = obstacle_to_rings(EPERM);
    if (err)
        perf_close(&perf->source);
    else
        *out = &perf->source;
    return err;
}

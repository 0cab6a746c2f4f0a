#include "engine/ptrace/source.h"

#include <errno.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/scope.h"
#include "collect/collector_events.h"
#include "engine/event/event.h"
#include "engine/explain_denial.h"
#include "engine/perf/source.h"
#include "engine/ptrace/tracer.h"

#define NO_PAUSE_NOTE                                                                            \
    "without perf events, only interpreted code is sampled. Native frames would need a stop of " \
    "the thread, which can cut a system call short; --pause allows that."

struct ptrace_source {
    struct source source;
    struct source_options options;
    struct collector *collector;
    struct event_queue queue;
    struct tracer *tracer;
};

static void ptrace_drain(struct source *source)
{
    struct ptrace_source *ptrace = (struct ptrace_source *)source;
    u64 now_ns = clock_now_ns();
    queued_events events = event_queue_take(&ptrace->queue, ptrace->collector);
    queued_events_deliver(&events, ptrace->collector, NULL, NULL);
    collector_missed_mappings(ptrace->collector, 0);
    collector_advance(ptrace->collector, now_ns);
}

static struct error *ptrace_start(struct source *source, struct collector *collector)
{
    struct ptrace_source *ptrace = (struct ptrace_source *)source;
    ptrace->collector = collector;
    if (ptrace->options.target.kind == TARGET_COMMAND)
        collector_expect(collector, ptrace->options.target.pid);
    if (!ptrace->options.may_pause)
        collector_note(collector, NO_PAUSE_NOTE);
    struct error *err = tracer_start(&ptrace->options, &ptrace->queue, &ptrace->tracer);
    if (!err)
        ptrace_drain(source);
    return err;
}

static void ptrace_look_at(struct source *source, u32 pid)
{
    struct ptrace_source *ptrace = (struct ptrace_source *)source;
    if (ptrace->tracer)
        tracer_request_look(ptrace->tracer, pid);
}

static void ptrace_stop(struct source *source)
{
    tracer_free(take(((struct ptrace_source *)source)->tracer));
}

static void ptrace_close(struct source *source)
{
    ptrace_stop(source);
    event_queue_close(&((struct ptrace_source *)source)->queue);
    free(source);
}

static bool needs_events(const struct source_options *options)
{
    return options->event_count && !(options->event_count == 1 && options->events[0].is_optional);
}

struct error *ptrace_source_open(const struct source_options *options, struct source **out)
{
    if (options->target.kind == TARGET_SYSTEM || options->target.kind == TARGET_CGROUP)
        return error_hint(error_new("the ptrace engine records only a command or a process"),
                          "Use another engine for -a and --cgroup.");
    struct error *err = permission_probe_ptrace(&options->target, false);
    if (err)
        return err;

    // A perf clock gives a running thread's registers without a stop.
    struct source_options clocked = *options;
    clocked.live_reading = READ_ALL;
    err = perf_source_open(&clocked, out);
    if (!err || err->code == ERANGE || needs_events(options))
        return err;
    error_free(err);
    err = options->may_pause ? permission_probe_ptrace(&options->target, true) : NULL;
    if (err)
        return err;

    struct ptrace_source *ptrace = alloc_new(struct ptrace_source);
    ptrace->source = (struct source){ "ptrace",     ptrace_start,   ptrace_drain, ptrace_stop,
                                      ptrace_close, ptrace_look_at, .polls = true };
    ptrace->options = *options;
    err = event_queue_open(&ptrace->queue, options->epoll_fd);
    if (err)
        ptrace_close(&ptrace->source);
    else
        *out = &ptrace->source;
    return err;
}

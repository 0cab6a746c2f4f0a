#include "engine/event/event.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/scope.h"
#include "base/text.h"
#include "collect/collector.h"
#include "engine/event/breakpoints.h"
#include "engine/event/generic_events.h"
#include "engine/event/tracefs.h"
#include "engine/explain_denial.h"
#include "engine/perf_syscall.h"
#include "engine/privileges.h"
#include "recording/growth.h"

#define CALL_PREFIX "call:"
#define SYSTEM_CALL_PREFIX "syscalls:"

// The kernel's timers would take this in place of any shorter one, and not say so.
#define SHORTEST_CLOCK_PERIOD_NS (10 * NS_PER_US)

enum { GROWTH_INTERVAL_BYTES = 512 << 10 };

struct perf_event_attr event_attributes(const struct event_spec *event)
{
    return (struct perf_event_attr){ .type = event->perf_type, .config = event->config };
}

void event_set_period(const struct event_spec *event, struct perf_event_attr *attributes)
{
    attributes->freq = !event->type.period;
    attributes->sample_period = event->type.period ?: EVENT_RATE_HZ;
}

static struct error *explain_refusal(const struct event_spec *event, int code, bool needs_kernel)
{
    bool is_hardware = event->kind == EVENT_COUNTER && event->perf_type != PERF_TYPE_SOFTWARE;
    long level = privileges_read().perf_paranoid;
    if (is_hardware && (code == ENOENT || code == ENODEV || code == EINVAL))
        return error_hint(error_new("this machine has no such counter"),
                          "Most virtual machines have none. \"perf list hw cache\" lists them.");
    if (is_hardware && code == EOPNOTSUPP)
        return error_new("this machine can count it, but not take samples at it");
    if (code == ENOENT)
        return error_new("this kernel does not have it");
    if (code == EACCES && needs_kernel && level == 2)
        return error_hint(error_new("it happens in the kernel, which kernel.perf_event_paranoid "
                                    "forbids us to sample"),
                          "Run with sudo, or allow it: sudo sysctl kernel.perf_event_paranoid=1");
    return explain_denied_perf(code, false);
}

// Is tried in place of a tracepoint, whose last event takes the kernel a long time to close.
static const struct event_spec stand_in = { .perf_type = PERF_TYPE_SOFTWARE,
                                            .config = PERF_COUNT_SW_DUMMY };

// On ourselves, and switched off.
static struct error *try_event(const struct event_spec *event, bool needs_kernel)
{
    struct perf_event_attr attributes = event_attributes(event);
    attributes.disabled = attributes.exclude_hv = 1;
    attributes.exclude_kernel = !needs_kernel;
    attributes.sample_period = event->type.period ?: INT32_MAX;
    scoped(fd_close) int fd = perf_event_open(&attributes, 0, (u32)-1, 0);
    return fd < 0 ? explain_refusal(event, errno, needs_kernel) : NULL;
}

static struct error *find_call(const char *wanted, const struct event_request *request,
                               struct event_spec *out)
{
    out->kind = EVENT_CALL;
    out->perf_type = PERF_TYPE_TRACEPOINT;
    scoped(call_sites_free) struct call_sites sites;
    struct error *err = call_sites_find(wanted, request, &sites);
    if (err)
        return err;
    err = tracefs_add_probe(sites.file_fd, &sites.file_offsets, &out->probe, &out->config);
    if (!err || err->code != EPERM)
        return err;
    if (request->target->kind != TARGET_PROCESS)
        return error_hint(err, "Run with sudo, or attach with -p, which needs no root.");
    error_free(err);
    err = try_event(&stand_in, false) ?: breakpoints_check(&sites, request->target->pid);
    if (err)
        return error_hint(err, "Run with sudo.");
    out->kind = EVENT_BREAKPOINT;
    out->perf_type = PERF_TYPE_BREAKPOINT;
    out->sites = alloc_new(struct call_sites);
    *out->sites = sites;
    sites = (struct call_sites){ .file_fd = -1 };
    return NULL;
}

static struct error *find_tracepoint(const char *name, struct event_spec *out)
{
    out->kind = EVENT_TRACEPOINT;
    out->perf_type = PERF_TYPE_TRACEPOINT;
    out->has_kernel_frames = !text_starts_with(name, SYSTEM_CALL_PREFIX);
    return tracefs_find(name, &out->config) ?: try_event(&stand_in, out->has_kernel_frames);
}

static struct error *find_growth(struct event_spec *out)
{
    out->kind = EVENT_GROWTH;
    out->perf_type = PERF_TYPE_TRACEPOINT;
    out->type.unit = UNIT_BYTES;
    out->least_period = GROWTH_INTERVAL_BYTES;
    error_free(tracefs_find("kmem:rss_stat", &out->config));
    return try_event(&stand_in, false);
}

static struct error *find_event(const char *name, const struct event_request *request,
                                struct event_spec *out)
{
    if (text_starts_with(name, CALL_PREFIX))
        return find_call(name + strlen(CALL_PREFIX), request, out);
    if (text_equal(name, GROWTH_TYPE_NAME))
        return find_growth(out);
    const char *colon = strchr(name, ':');
    scoped(memory_free) char *stem = text_format("%.*s", (int)strcspn(name, ":"), name);
    bool is_generic = generic_event_find(stem, out);
    if (colon && !is_generic)
        return find_tracepoint(name, out);
    if (colon)
        return error_hint(error_new("perf's modifiers are not supported"), "Give -e %s.", stem);
    if (!is_generic)
        return error_hint(error_new("there is no event of that name"),
                          "-e takes perf's generic names, like page-faults, context-switches and "
                          "cycles; GROUP:TRACEPOINT; and call:[FILE:]FUNCTION.");
    if (out->type.unit == UNIT_NANOSECONDS && request->period &&
        request->period < SHORTEST_CLOCK_PERIOD_NS)
        return error_new("its --period is in nanoseconds, and must be at least %llu",
                         (unsigned long long)SHORTEST_CLOCK_PERIOD_NS);
    return try_event(out, generic_event_needs_kernel(out));
}

struct error *event_specs_add(event_specs *events, const char *name,
                              const struct event_request *request)
{
    for (size_t i = 0; i < events->count; i++) {
        if (text_equal(events->items[i].type.name, name))
            return NULL;
    }
    struct event_spec event = { .type.period = request->period, .least_period = 1 };
    struct error *err = events->count < EVENT_SPEC_LIMIT
                            ? find_event(name, request, &event)
                            : error_new("there can be only %d events", EVENT_SPEC_LIMIT);
    if (err)
        return error_wrap(err, "cannot record the event \"%s\"", name);
    event.type.name = text_copy(name);
    vector_push(events, event);
    return NULL;
}

struct error *event_specs_add_growth(event_specs *events, const struct target *target,
                                     u64 interval_bytes)
{
    size_t count = events->count;
    bool is_optional = target->kind == TARGET_COMMAND;
    struct error *err =
        event_specs_add(events, GROWTH_TYPE_NAME, &(struct event_request){ .target = target });
    if (events->count > count) {
        vector_last(events).least_period =
            min_u64(interval_bytes ?: GROWTH_INTERVAL_BYTES, UINT32_MAX);
        vector_last(events).is_optional = is_optional;
    }
    if (is_optional)
        error_free(take(err));
    return err;
}

void event_specs_free(event_specs *events)
{
    for (size_t i = 0; i < events->count; i++) {
        struct event_spec *event = &events->items[i];
        if (event->probe)
            tracefs_remove_probe(event->probe);
        if (event->sites)
            call_sites_free(event->sites);
        free(event->sites);
        free(event->probe);
        free((char *)event->type.name);
    }
    vector_free(events);
}

void event_note_missing(const struct event_spec *event, struct collector *collector, u64 weight,
                        const char *cause)
{
    if (!weight)
        return;
    scoped(memory_free) char *note = text_format("%s lacks %s, since %s", event->type.name,
                                                 unit_format(event->type.unit, weight).text, cause);
    collector_note(collector, note);
}

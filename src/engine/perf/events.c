#include "engine/perf/events.h"

#include <sys/ioctl.h>

#include "base/scope.h"
#include "base/text.h"
#include "engine/event/breakpoints.h"

// A thread's last events, short of a period, are in no sample. That is told from this share on.
enum { PERCENT_WORTH_A_NOTE = 5 };

// A page fault may map a huge page, so there are more samples than the interval alone would ask
// for.
enum { FAULT_SAMPLES_PER_INTERVAL = 4, OPTIONAL_INTERVAL_BYTES = 512 << 10 };

static void add_event(struct perf_events *events, const struct event_spec *spec,
                      struct perf_event_attr attributes)
{
    attributes.context_switch = 0; // The clock tells of them.
    attributes.exclude_callchain_kernel |= !spec->has_kernel_frames;
    // With a fixed period, this would make the kernel sample every software event.
    if (attributes.freq)
        attributes.sample_type |= PERF_SAMPLE_PERIOD;
    vector_push(&events->all,
                (struct sampled_event){ spec, attributes, call_filter_new(spec), 0, 0, 0 });
}

// A sample costs as much as dozens of faults, which a program whose allocations are sampled should
// not pay for.
static u64 growth_interval(const struct event_spec *spec, const struct source_options *options)
{
    if (spec->is_optional && !(options->likely_runtimes & JIT_RUNTIMES))
        return max_u64(spec->least_period, OPTIONAL_INTERVAL_BYTES);
    return spec->type.period ?: spec->least_period / FAULT_SAMPLES_PER_INTERVAL;
}

// These two come after the page is there, so that the kernel can tell its size.
static void add_growth(struct perf_events *events, const struct event_spec *spec,
                       u64 interval_bytes, struct perf_event_attr attributes)
{
    u64 faults = interval_bytes / (u64)getpagesize();
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.sample_period = faults > 1 ? (faults - 1) | 1 : 1; // Out of step with powers of two.
    attributes.sample_type |= PERF_SAMPLE_DATA_PAGE_SIZE;
    attributes.config = PERF_COUNT_SW_PAGE_FAULTS_MIN;
    add_event(events, spec, attributes);
    attributes.config = PERF_COUNT_SW_PAGE_FAULTS_MAJ;
    attributes.sample_period = 1; // Each takes far longer than its sample.
    add_event(events, spec, attributes);
}

static void on_open(void *context, u32 tag, int fd)
{
    struct perf_events *events = context;
    u64 id;
    if (!tag || ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0)
        return;
    pthread_mutex_lock(&events->lock);
    *(u32 *)map_insert(&events->by_id, &id, NULL) = tag - 1;
    pthread_mutex_unlock(&events->lock);
}

void perf_events_open(struct perf_events *events, const struct source_options *options,
                      struct perf_rings *rings, const struct perf_event_attr *clock)
{
    *events = (struct perf_events){ .rings = rings, .by_id = map_of(u64, u32) };
    pthread_mutex_init(&events->lock, NULL);
    rings->on_open = on_open;
    rings->context = events;
    for (size_t i = 0; i < options->event_count; i++) {
        const struct event_spec *spec = &options->events[i];
        struct perf_event_attr attributes = *clock;
        if (spec->kind == EVENT_GROWTH) {
            add_growth(events, spec, growth_interval(spec, options), attributes);
            continue;
        }
        attributes.type = spec->perf_type;
        attributes.config = spec->config;
        attributes.exclude_idle = 0; // Most PMUs refuse it.
        event_set_period(spec, &attributes);
        for (size_t site = 0; site < (spec->sites ? spec->sites->file_offsets.count : 1); site++) {
            add_event(events, spec, attributes);
            vector_last(&events->all).site = site;
        }
    }
}

void perf_events_close(struct perf_events *events)
{
    if (!events->rings)
        return;
    for (size_t i = 0; i < events->all.count; i++)
        call_filter_free(&events->all.items[i].filter);
    vector_free(&events->all);
    map_free(&events->by_id);
    pthread_mutex_destroy(&events->lock);
}

struct error *perf_events_subscribe(struct perf_events *events, int pid, unsigned long flags)
{
    for (u32 i = 0; i < events->all.count; i++) {
        struct sampled_event *event = &events->all.items[i];
        struct perf_subscription wanted = { event->attributes, pid, flags, i + 1 };
        if (event->spec->sites &&
            !breakpoint_place(event->spec->sites, event->site, (u32)pid, &wanted.attributes))
            continue;
        struct error *err =
            event->spec->kind == EVENT_CALL ? call_filter_follow(&event->filter, pid, flags) : NULL;
        if (!err)
            err = perf_rings_add_tagged(events->rings, wanted);
        if (err)
            return error_wrap(err, "cannot record the event \"%s\"", event->spec->type.name);
    }
    return NULL;
}

void perf_events_note_process(struct perf_events *events, struct collector *collector, u32 pid)
{
    for (size_t i = 0; i < events->all.count; i++)
        call_filter_note(&events->all.items[i].filter, collector, pid);
}

struct sampled_event *perf_events_find(struct perf_events *events, u64 id)
{
    if (!events->all.count)
        return NULL;
    pthread_mutex_lock(&events->lock);
    const u32 *index = map_find(&events->by_id, &id);
    struct sampled_event *event = index ? &events->all.items[*index] : NULL;
    pthread_mutex_unlock(&events->lock);
    return event;
}

static void stop_event(struct perf_events *events, int fd)
{
    u64 id, count;
    struct sampled_event *event =
        ioctl(fd, PERF_EVENT_IOC_ID, &id) < 0 ? NULL : perf_events_find(events, id);
    if (event && ioctl(fd, PERF_EVENT_IOC_DISABLE, 0) == 0 && read(fd, &count, sizeof(count)) > 0)
        event->counted += count;
}

void perf_events_stop(struct perf_events *events)
{
    const struct perf_rings *rings = events->rings;
    for (size_t i = 0; events->all.count && i < rings->event_fds.count; i++)
        stop_event(events, rings->event_fds.items[i]);
    for (size_t i = 0; events->all.count && i < rings->cpu_events.count; i++)
        stop_event(events, rings->cpu_events.items[i].fd);
}

void perf_events_note_limits(const struct perf_events *events, struct collector *collector)
{
    for (size_t i = 0; i < events->all.count; i++) {
        const struct sampled_event *event = &events->all.items[i];
        const struct event_spec *spec = event->spec;
        bool is_user_only = event->attributes.exclude_kernel;
        scoped(memory_free) char *note = NULL;
        if (spec->kind == EVENT_GROWTH)
            note = text_format(
                "without the bpf engine, %s is estimated from page faults, and lacks "
                "what %s",
                spec->type.name,
                is_user_only ? "system calls such as read and mmap touch" : "mmap populates");
        else if (spec->kind == EVENT_BREAKPOINT)
            note = text_format("without root, %s is not followed through an exec", spec->type.name);
        else if (is_user_only && spec->perf_type != PERF_TYPE_TRACEPOINT)
            note = text_format("%s has only what happened in user mode", spec->type.name);
        if (note)
            collector_note(collector, note);
    }
}

void perf_events_note_missing(const struct perf_events *events, struct collector *collector)
{
    u64 lost = 0;
    for (size_t i = 0; i < events->all.count; i++) {
        const struct sampled_event *event = &events->all.items[i];
        u64 missing = event->counted - min_u64(event->counted, event->sampled);
        if (event->spec->type.period == 1 && event->spec->kind != EVENT_GROWTH) {
            event_note_missing(event->spec, collector, missing, EVENT_TOO_FAST);
            lost += missing;
        } else if (event->spec->kind != EVENT_GROWTH &&
                   missing > event->counted / 100 * PERCENT_WORTH_A_NOTE) {
            event_note_missing(event->spec, collector, missing,
                               "they were lost, or came after their thread's last sample");
        }
    }
    // A full ring tells of its losses only with the next record that fits.
    lost -= min_u64(lost, collector_progress(collector).losses.samples);
    collector_lost(collector, (struct losses){ .samples = lost });
}

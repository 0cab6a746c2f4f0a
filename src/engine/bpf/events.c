#include "engine/bpf/events.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/ioctl.h>

#include "base/scope.h"
#include "base/text.h"
#include "engine/perf_syscall.h"

_Static_assert((int)EVENT_SPEC_LIMIT == EVENT_LIMIT, "each has its state in the kernel");

// The kernel's types of program, each with the map that holds its successor.
enum program_kind { ON_EVENT, ON_TRACEPOINT, ON_CALL, PROGRAM_KIND_COUNT };

struct event_program {
    struct bpf_program *program;
    struct bpf_map *successor;
};

static struct event_program program_of(const struct sampler_bpf *all, enum program_kind kind)
{
    const struct event_program programs[] = {
        [ON_EVENT] = { all->progs.on_event, all->maps.next_on_event },
        [ON_TRACEPOINT] = { all->progs.on_tracepoint, all->maps.next_on_tracepoint },
        [ON_CALL] = { all->progs.on_call, all->maps.next_on_call },
    };
    return programs[kind];
}

// Where kmem:rss_stat is barred, each page fault counts as a page.
static bool guesses_growth(const struct event_spec *spec)
{
    return spec->kind == EVENT_GROWTH && !spec->config;
}

static enum program_kind kind_of(const struct event_spec *spec)
{
    if (spec->kind == EVENT_CALL)
        return ON_CALL;
    return spec->perf_type == PERF_TYPE_TRACEPOINT && !guesses_growth(spec) ? ON_TRACEPOINT
                                                                            : ON_EVENT;
}

static void create_maps(struct sampler_bpf *program)
{
    for (enum program_kind kind = 0; kind < PROGRAM_KIND_COUNT; kind++) {
        struct event_program each = program_of(program, kind);
        bpf_map__set_autocreate(each.successor, bpf_program__autoload(each.program));
    }
    bpf_map__set_autocreate(program->maps.event_states, program->settings->event_slots);
    bpf_map__set_autocreate(program->maps.rss_counts, program->settings->has_growth);
}

void bpf_events_enable(struct sampler_bpf *program, const struct source_options *options)
{
    struct settings *settings = program->settings;
    for (size_t i = 0; i < options->event_count; i++) {
        const struct event_spec *spec = &options->events[i];
        bpf_program__set_autoload(program_of(program, kind_of(spec)).program, true);
        settings->has_growth |= spec->kind == EVENT_GROWTH && spec->config;
        settings->has_calls |= spec->kind == EVENT_CALL;
        // Calls, and on new kernels system calls, are sampled where the thread can be preempted.
        bool may_linger = spec->kind == EVENT_CALL || spec->kind == EVENT_TRACEPOINT;
        settings->event_slots = (u32)max_u64(
            settings->event_slots, settings->cpu_count + (may_linger ? EVENT_SPARE_SLOTS : 2));
    }
    create_maps(program);
}

void bpf_events_enable_like(struct sampler_bpf *program, const struct sampler_bpf *first)
{
    for (enum program_kind kind = 0; kind < PROGRAM_KIND_COUNT; kind++)
        bpf_program__set_autoload(program_of(program, kind).program,
                                  bpf_program__autoload(program_of(first, kind).program));
    program->settings->is_successor = 1;
    create_maps(program);
}

void bpf_events_open(struct bpf_events *events, struct sampler_bpf *program,
                     const struct source_options *options)
{
    events->program = program;
    for (size_t i = 0; i < options->event_count; i++)
        vector_push(&events->all,
                    (struct bpf_event){ .spec = &options->events[i],
                                        .filter = call_filter_new(&options->events[i]) });
}

static void detach(struct bpf_attachment *attachment)
{
    fd_close(&attachment->link_fd);
    fd_close(&attachment->event_fd);
    fd_close(&attachment->witness_fd);
}

void bpf_events_close(struct bpf_events *events)
{
    for (size_t i = 0; i < events->all.count; i++) {
        struct bpf_event *event = &events->all.items[i];
        for (size_t at = 0; at < event->attachments.count; at++)
            detach(&event->attachments.items[at]);
        vector_free(&event->attachments);
        for (size_t at = 0; at < event->thread_witnesses.count; at++)
            close(event->thread_witnesses.items[at]);
        vector_free(&event->thread_witnesses);
        call_filter_free(&event->filter);
    }
    vector_free(&events->all);
}

static void add_thread_witness(struct bpf_event *event, int pid, unsigned long flags)
{
    struct perf_event_attr attributes = event_attributes(event->spec);
    attributes.inherit = attributes.disabled = 1;
    bool is_thread = pid >= 0 && !flags;
    int fd = is_thread ? perf_event_open(&attributes, pid, (u32)-1, 0) : -1;
    if (fd >= 0)
        vector_push(&event->thread_witnesses, fd);
    else
        event->lacks_witness |= !is_thread || errno != ESRCH;
}

struct error *bpf_events_follow(struct bpf_events *events, int pid, unsigned long flags)
{
    struct error *err = NULL;
    for (size_t i = 0; !err && i < events->all.count; i++) {
        struct bpf_event *event = &events->all.items[i];
        if (event->spec->kind == EVENT_CALL)
            err = call_filter_follow(&event->filter, pid, flags);
        else if (event->spec->kind == EVENT_SOFTWARE)
            add_thread_witness(event, pid, flags);
    }
    return err;
}

void bpf_events_note_process(struct bpf_events *events, struct collector *collector, u32 pid)
{
    for (size_t i = 0; i < events->all.count; i++)
        call_filter_note(&events->all.items[i].filter, collector, pid);
}

static u64 cookie_of(const struct event_spec *spec, size_t index)
{
    u64 cookie = index | (spec->has_kernel_frames ? COOKIE_KERNEL_FRAMES : 0) |
                 (spec->kind == EVENT_GROWTH ? COOKIE_GROWTH : 0);
    if (spec->kind == EVENT_COUNTER)
        return cookie | 1ULL << COOKIE_PERIOD_SHIFT;
    return cookie | (spec->type.period ? 0 : COOKIE_ADAPTS) |
           (spec->type.period ?: spec->least_period) << COOKIE_PERIOD_SHIFT;
}

static struct bpf_attachment *new_attachment(struct bpf_event *event, u32 at)
{
    while (event->attachments.count <= at)
        vector_push(&event->attachments, (struct bpf_attachment){ -1, -1, -1 });
    detach(&event->attachments.items[at]);
    return &event->attachments.items[at];
}

static bool attach(const struct bpf_events *events, const struct bpf_event *event, int event_fd,
                   struct bpf_attachment *out)
{
    LIBBPF_OPTS(bpf_link_create_opts, linking,
                .perf_event.bpf_cookie =
                    cookie_of(event->spec, (size_t)(event - events->all.items)));
    int program_fd = bpf_program__fd(program_of(events->program, kind_of(event->spec)).program);
    out->link_fd =
        event_fd < 0 ? -1 : bpf_link_create(program_fd, event_fd, BPF_PERF_EVENT, &linking);
    return out->link_fd >= 0;
}

static struct error *cannot_attach(const struct bpf_event *event)
{
    return error_from_errno("cannot record the event \"%s\"", event->spec->type.name);
}

static struct error *open_on_cpu(const struct bpf_events *events, struct bpf_event *event, u32 cpu)
{
    const struct event_spec *spec = event->spec;
    struct perf_event_attr attributes = event_attributes(spec);
    if (guesses_growth(spec))
        attributes = (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
                                               .config = PERF_COUNT_SW_PAGE_FAULTS };
    // That of a CPU stands still while there is no task, and is of no use otherwise.
    if (attributes.type == PERF_TYPE_SOFTWARE && attributes.config == PERF_COUNT_SW_TASK_CLOCK)
        attributes.config = PERF_COUNT_SW_CPU_CLOCK;
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attributes.disabled = 1;
    struct perf_event_attr counting = attributes;
    attributes.sample_period = 1;
    if (spec->kind == EVENT_COUNTER)
        event_set_period(spec, &attributes);

    struct bpf_attachment *attachment = new_attachment(event, cpu);
    attachment->event_fd = perf_event_open(&attributes, -1, cpu, 0);
    if (attachment->event_fd < 0 && errno == ENODEV) // It has just gone offline.
        return NULL;
    if (!attach(events, event, attachment->event_fd, attachment) ||
        ioctl(attachment->event_fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
        return cannot_attach(event);
    counting.disabled = 0;
    if (spec->kind == EVENT_COUNTER && spec->type.period)
        attachment->witness_fd = perf_event_open(&counting, -1, cpu, 0);
    return NULL;
}

// A tracepoint runs its programs for every task, whichever event they came with.
static struct error *open_tracepoint(const struct bpf_events *events, struct bpf_event *event)
{
    struct bpf_attachment *attachment = new_attachment(event, 0);
    if (event->spec->kind == EVENT_CALL) {
        int fd = event->filter.anchor_fd; // -1 if the target has gone.
        return fd < 0 || attach(events, event, fd, attachment) ? NULL : cannot_attach(event);
    }
    struct perf_event_attr attributes = event_attributes(event->spec);
    attributes.disabled = 1;
    attachment->event_fd = perf_event_open(&attributes, 0, (u32)-1, 0);
    return attach(events, event, attachment->event_fd, attachment) ? NULL : cannot_attach(event);
}

struct error *bpf_events_add_cpu(struct bpf_events *events, u32 cpu)
{
    struct error *err = NULL;
    for (size_t i = 0; !err && events->is_started && i < events->all.count; i++) {
        if (kind_of(events->all.items[i].spec) == ON_EVENT)
            err = open_on_cpu(events, &events->all.items[i], cpu);
    }
    return err;
}

struct error *bpf_events_start(struct bpf_events *events, struct collector *collector,
                               const u32_vector *cpus)
{
    events->is_started = true;
    struct error *err = NULL;
    for (size_t i = 0; !err && i < events->all.count; i++) {
        struct bpf_event *event = &events->all.items[i];
        if (guesses_growth(event->spec))
            collector_note(collector, "without access to tracefs, rss-growth takes each page fault "
                                      "for one page, and misses MAP_POPULATE");
        if (kind_of(event->spec) != ON_EVENT)
            err = open_tracepoint(events, event);
    }
    for (size_t i = 0; !err && i < cpus->count; i++)
        err = bpf_events_add_cpu(events, cpus->items[i]);
    return err;
}

static void switch_thread_witnesses(const struct bpf_events *events, unsigned long request)
{
    for (size_t i = 0; i < events->all.count; i++) {
        const struct bpf_event *event = &events->all.items[i];
        for (size_t at = 0; at < event->thread_witnesses.count; at++)
            ioctl(event->thread_witnesses.items[at], request, 0);
    }
}

void bpf_events_begin(struct bpf_events *events, struct shared_tables *shared)
{
    events->shared = shared;
    __atomic_store_n(&shared->takes_events, true, __ATOMIC_SEQ_CST);
    switch_thread_witnesses(events, PERF_EVENT_IOC_ENABLE);
}

struct error *bpf_events_hand_over(struct bpf_events *events, const struct sampler_bpf *successor)
{
    for (enum program_kind kind = 0; kind < PROGRAM_KIND_COUNT; kind++) {
        struct event_program first = program_of(events->program, kind);
        int fd = bpf_program__fd(program_of(successor, kind).program);
        if (bpf_program__autoload(first.program) &&
            bpf_map_update_elem(bpf_map__fd(first.successor), &(u32){ 0 }, &fd, BPF_ANY) < 0)
            return error_from_errno("cannot hand the events to the new program");
    }
    return NULL;
}

struct reading {
    u64 count, enabled_ns, running_ns;
};

// Of all CPUs.
static struct reading stop_and_read(const struct bpf_event *event)
{
    struct reading sum = { 0 };
    for (size_t cpu = 0; kind_of(event->spec) == ON_EVENT && cpu < event->attachments.count;
         cpu++) {
        const struct bpf_attachment *attachment = &event->attachments.items[cpu];
        struct reading own = { 0 }, witness;
        bool has_witness = read(attachment->witness_fd, &witness, sizeof(witness)) > 0;
        ioctl(attachment->event_fd, PERF_EVENT_IOC_DISABLE, 0);
        if (read(attachment->event_fd, &own, sizeof(own)) <= 0)
            continue;
        sum.count += has_witness ? witness.count : own.count;
        sum.enabled_ns += own.enabled_ns;
        sum.running_ns += own.running_ns;
    }
    return sum;
}

static struct event_state sum_of_states(const struct bpf_events *events, u32 index)
{
    u32 cpu_count = events->program->settings->cpu_count;
    scoped(vector_release) vector(struct event_state) states = { 0 };
    vector_resize(&states, cpu_count);
    bpf_map_lookup_elem(bpf_map__fd(events->program->maps.event_states), &index, states.items);
    struct event_state sum = { 0 };
    for (u32 cpu = 0; cpu < cpu_count; cpu++) {
        sum.seen += states.items[cpu].seen;
        sum.selected += states.items[cpu].selected;
        sum.lost += states.items[cpu].lost;
    }
    return sum;
}

// The kernel runs no program inside another on one CPU, and does not say whose event it was.
static void note_skipped(struct collector *collector, const char *name, u64 count)
{
    if (!count)
        return;
    collector_lost(collector, (struct losses){ .samples = count });
    scoped(memory_free) char *note =
        text_format("%s may lack up to %lu that came during another BPF program", name, count);
    collector_note(collector, note);
}

static void note_counter(const struct bpf_event *event, struct collector *collector,
                         struct reading reading, u64 seen)
{
    enum { PERCENT_WORTH_A_NOTE = 5 };

    const struct event_spec *spec = event->spec;
    double share = (double)reading.running_ns / (double)max_u64(reading.enabled_ns, 1);
    const char *cause = "other events took turns with it on the processor's counters";
    u64 due = reading.count - min_u64(reading.count, spec->type.period * event->attachments.count);
    // A clock skips the ticks of an idle or a stolen CPU too.
    if (spec->type.period && spec->perf_type != PERF_TYPE_SOFTWARE &&
        (double)seen < share * (double)due) {
        share = (double)seen / (double)due;
        cause = "the kernel throttled it. Raise --period";
    }
    if (!reading.enabled_ns || 100 * (1 - share) < PERCENT_WORTH_A_NOTE)
        return;
    scoped(memory_free) char *note =
        text_format("%s lacks some %.0f%%, since %s", spec->type.name, 100 * (1 - share), cause);
    collector_note(collector, note);
}

// Each difference may be too large: the first by other tasks' events, the second by those of exits.
static u64 skipped_software(const struct bpf_event *event, u64 machine_count,
                            struct event_state state)
{
    u64 own_count = 0;
    for (size_t i = 0; i < event->thread_witnesses.count; i++) {
        u64 count;
        own_count += read(event->thread_witnesses.items[i], &count, sizeof(count)) > 0 ? count : 0;
    }
    u64 skipped = machine_count - min_u64(machine_count, state.seen);
    return event->lacks_witness ? skipped
                                : min_u64(skipped, own_count - min_u64(own_count, state.selected));
}

static u64 skipped_tracepoints(const struct bpf_events *events)
{
    struct bpf_prog_info info = { 0 };
    bpf_obj_get_info_by_fd(bpf_program__fd(events->program->progs.on_tracepoint), &info,
                           &(u32){ sizeof(info) });
    return info.recursion_misses;
}

void bpf_events_stop(struct bpf_events *events, struct collector *collector)
{
    scoped(vector_release) vector(struct reading) readings = { 0 };
    events->is_started = false;
    switch_thread_witnesses(events, PERF_EVENT_IOC_DISABLE);
    __atomic_store_n(&events->shared->takes_events, false, __ATOMIC_SEQ_CST);
    for (u32 i = 0; i < events->all.count; i++)
        vector_push(&readings, stop_and_read(&events->all.items[i]));

    // The count is that of all tracepoints. The RSS makes up for a change at its next one.
    u64 skipped = events->all.count ? skipped_tracepoints(events) : 0;
    for (u32 i = 0; i < events->all.count; i++) {
        const struct bpf_event *event = &events->all.items[i];
        struct event_state state = sum_of_states(events, i);
        event_note_missing(event->spec, collector, state.lost, EVENT_TOO_FAST);
        if (event->spec->kind == EVENT_SOFTWARE)
            note_skipped(collector, event->spec->type.name,
                         skipped_software(event, readings.items[i].count, state));
        else if (event->spec->kind == EVENT_TRACEPOINT)
            note_skipped(collector, event->spec->type.name, skipped);
        else if (event->spec->kind == EVENT_COUNTER)
            note_counter(event, collector, readings.items[i], state.seen);
    }
}

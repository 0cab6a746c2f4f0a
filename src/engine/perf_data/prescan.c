#include "engine/perf_data/prescan.h"

#include <inttypes.h>

#include "base/cursor.h"
#include "base/scope.h"
#include "base/text.h"
#include "engine/perf_data/perf_sample.h"
#include "engine/perf_data/perf_stream.h"
#include "engine/perf_event/record.h"

enum { MAX_GAPS = 1 << 16, MAX_RATE_HZ = 1000000, UNKNOWN_RATE_HZ = 1000 };
enum { MISC_DROPPED_BY_FILTER = 1 << 15 };

struct gap {
    u32 event;
    u64 size_ns;
};

struct live_totals {
    struct map last_ns;      // Event and tid -> the time of its last sample.
    vector(struct gap) gaps; // Between the first samples of one event and thread.
    u64 lost_records, lost_samples, throttles;
};

static void live_totals_free(struct live_totals *live_totals)
{
    map_free(&live_totals->last_ns);
    vector_free(&live_totals->gaps);
}

printf_like(2) static void add_note(struct prescan *prescan, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    scoped(memory_free) char *note = text_vformat(format, args);
    va_end(args);
    interner_add_text(&prescan->notes, note);
}

static void count_sample(struct prescan *prescan, struct live_totals *live_totals,
                         const struct perf_data_sample *sample)
{
    prescan->events.items[sample->event].samples++;
    if (live_totals->gaps.count == MAX_GAPS)
        return;
    u64 *last_ns = map_insert(&live_totals->last_ns, (u32[]){ sample->event, sample->tid }, NULL);
    if (*last_ns && sample->time_ns > *last_ns)
        vector_push(&live_totals->gaps, (struct gap){ sample->event, sample->time_ns - *last_ns });
    *last_ns = sample->time_ns;
}

static void count_record(struct prescan *prescan, struct live_totals *live_totals,
                         const struct perf_data *data, struct perf_data_record record)
{
    struct cursor in = cursor_over(record.body);
    struct perf_data_sample sample;
    if (record.type == PERF_RECORD_SAMPLE && perf_sample_parse(data, record, &sample)) {
        count_sample(prescan, live_totals, &sample);
    } else if (record.type == PERF_RECORD_LOST) {
        cursor_u64(&in);
        live_totals->lost_records += cursor_u64(&in);
    } else if (record.type == PERF_RECORD_LOST_SAMPLES && !(record.misc & MISC_DROPPED_BY_FILTER)) {
        live_totals->lost_samples += cursor_u64(&in);
    } else if (record.type == PERF_RECORD_THROTTLE) {
        live_totals->throttles++;
    }

    u64 time_ns = record.type <= PERF_RECORD_MMAP2 ? perf_record_time(data, record) : 0;
    if (time_ns && (!prescan->first_ns || time_ns < prescan->first_ns))
        prescan->first_ns = time_ns;
    prescan->last_ns = max_u64(prescan->last_ns, time_ns);
}

static bool is_clock(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

static bool is_cycles(const struct perf_event_attr *attr)
{
    u32 counter = (u32)attr->config;
    return attr->type == PERF_TYPE_HARDWARE &&
           (counter == PERF_COUNT_HW_CPU_CYCLES || counter == PERF_COUNT_HW_REF_CPU_CYCLES);
}

// A processor with two kinds of core has one event for each, named in the high half of `config`.
static bool is_twin(const struct perf_event_attr *a, const struct perf_event_attr *b)
{
    return a->type == PERF_TYPE_HARDWARE && b->type == PERF_TYPE_HARDWARE &&
           a->config != b->config && (u32)a->config == (u32)b->config;
}

static const char *event_name(const struct perf_data *data, size_t index)
{
    const char *name = data->events.items[index].name;
    return name ? name : "an unnamed event";
}

// "cycles" also stands for "cycles:u" and "cycles/period=9/".
static bool has_name(const struct perf_data_event *event, const char *wanted)
{
    return event->name && text_starts_with(event->name, wanted) &&
           strchr(":/", event->name[strlen(wanted)]);
}

static struct error *no_such_event(const struct perf_data *data, const char *wanted)
{
    scoped(buffer_free) struct buffer names = { 0 };
    for (size_t i = 0; i < data->events.count; i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", event_name(data, i));
    return error_hint(error_new("it has no event \"%s\"", wanted), "It has %s.",
                      buffer_text(&names));
}

static struct error *choose_events(struct prescan *prescan, const struct perf_data *data,
                                   const char *wanted)
{
    u32 best_score = 0;
    for (u32 i = 0; i < data->events.count; i++) {
        const struct perf_data_event *event = &data->events.items[i];
        u32 score = 1 + (is_clock(&event->attr) || is_cycles(&event->attr)) +
                    2 * (prescan->events.items[i].samples > 0);
        if (score > best_score && (!wanted || has_name(event, wanted))) {
            best_score = score;
            prescan->first_chosen = i;
        }
    }
    if (!best_score)
        return wanted ? no_such_event(data, wanted) : perf_data_damaged("it describes no event");

    const struct perf_event_attr *first = &data->events.items[prescan->first_chosen].attr;
    for (u32 i = 0; i < data->events.count; i++) {
        struct prescan_event *event = &prescan->events.items[i];
        event->chosen = i == prescan->first_chosen || is_twin(first, &data->events.items[i].attr);
        if (!event->chosen && event->samples)
            add_note(prescan,
                     "samples of %s were left out (%" PRIu64 "); --event chooses the event",
                     event_name(data, i), event->samples);
    }
    return NULL;
}

static int compare_numbers(const void *a, const void *b)
{
    return compare_u64(*(const u64 *)a, *(const u64 *)b);
}

// 0 if there are no gaps.
static u64 median_gap_ns(const struct prescan *prescan, const struct live_totals *live_totals)
{
    scoped(vector_release) u64_vector sizes = { 0 };
    for (size_t i = 0; i < live_totals->gaps.count; i++) {
        if (prescan->events.items[live_totals->gaps.items[i].event].chosen)
            vector_push(&sizes, live_totals->gaps.items[i].size_ns);
    }
    vector_sort(&sizes, compare_numbers);
    return sizes.count ? sizes.items[sizes.count / 2] : 0;
}

static void choose_rate(struct prescan *prescan, const struct live_totals *live_totals,
                        const struct perf_data *data)
{
    const struct perf_event_attr *attr = &data->events.items[prescan->first_chosen].attr;
    const char *name = event_name(data, prescan->first_chosen);
    u64 period_ns = is_clock(attr) ? attr->sample_period : median_gap_ns(prescan, live_totals);
    u64 rate_hz = period_ns ? (NS_PER_S + period_ns / 2) / period_ns : UNKNOWN_RATE_HZ;
    if (attr->freq)
        rate_hz = attr->sample_freq;
    prescan->rate_hz = (u32)max_u64(1, min_u64(rate_hz, MAX_RATE_HZ));

    double error = (double)prescan->rate_hz * (double)period_ns / NS_PER_S - 1;
    if (!is_clock(attr) && !is_cycles(attr))
        add_note(prescan, "these are samples of %s, not of time: read shares and counts only",
                 name);
    else if (!attr->freq && (!is_clock(attr) || error > 0.01 || error < -0.01))
        add_note(prescan,
                 "times are estimates: %s had a fixed period, taken as %u samples a second", name,
                 prescan->rate_hz);
    if (!(attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)))
        add_note(prescan, "perf recorded no callers; give it --call-graph dwarf, or -g");
}

struct error *prescan_run(struct prescan *prescan, struct perf_data *data,
                          struct recorded_files *files, const char *wanted)
{
    *prescan = (struct prescan){ 0 };
    scoped(live_totals_free) struct live_totals live_totals = { .last_ns = map_of(u32[2], u64) };
    scoped(perf_stream_free) struct perf_stream in = perf_stream_of(data);
    vector_resize(&prescan->events, data->events.count);
    for (struct perf_data_record record; perf_stream_next(&in, &record);) {
        struct error *err = perf_data_absorb(data, record);
        if (err)
            return err;
        vector_resize(&prescan->events, data->events.count);
        count_record(prescan, &live_totals, data, record);
        struct mapping_event mapping;
        if (perf_record_mapping(record.type, record.misc, record.body, &mapping))
            recorded_files_note(files, &mapping);
    }
    if (in.failure)
        return take(in.failure);
    if (*data->arch && !text_equal(data->arch, "x86_64"))
        return error_new("it was recorded on %s, and stackline reads only x86-64 code", data->arch);

    struct error *err = choose_events(prescan, data, wanted);
    if (err)
        return err;
    choose_rate(prescan, &live_totals, data);
    // From Linux 6.0 on perf reports the same losses both ways.
    prescan->lost_samples = max_u64(live_totals.lost_records, live_totals.lost_samples);
    if (live_totals.throttles)
        add_note(prescan, "the kernel throttled the sampling, so times are too short");
    return NULL;
}

void prescan_free(struct prescan *prescan)
{
    vector_free(&prescan->events);
    interner_free(&prescan->notes);
}

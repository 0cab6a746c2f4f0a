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

struct tally {
    struct map last_ns;      // Event and tid -> the time of its last sample.
    vector(struct gap) gaps; // Between the first samples of one event and thread.
    u64 lost_records, lost_samples, throttles;
};

static void tally_free(struct tally *tally)
{
    map_free(&tally->last_ns);
    vector_free(&tally->gaps);
}

printf_like(2) static void add_note(struct survey *survey, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    scoped(memory_free) char *note = text_vformat(format, args);
    va_end(args);
    interner_add_text(&survey->notes, note);
}

static void count_sample(struct survey *survey, struct tally *tally,
                         const struct perf_data_sample *sample)
{
    survey->events.items[sample->event].samples++;
    if (tally->gaps.count == MAX_GAPS)
        return;
    u64 *last_ns = map_insert(&tally->last_ns, (u32[]){ sample->event, sample->tid }, NULL);
    if (*last_ns && sample->time_ns > *last_ns)
        vector_push(&tally->gaps, (struct gap){ sample->event, sample->time_ns - *last_ns });
    *last_ns = sample->time_ns;
}

static void count_record(struct survey *survey, struct tally *tally, const struct perf_data *data,
                         struct perf_data_record record)
{
    struct cursor in = cursor_over(record.body);
    struct perf_data_sample sample;
    if (record.type == PERF_RECORD_SAMPLE && perf_sample_parse(data, record, &sample)) {
        count_sample(survey, tally, &sample);
    } else if (record.type == PERF_RECORD_LOST) {
        cursor_u64(&in);
        tally->lost_records += cursor_u64(&in);
    } else if (record.type == PERF_RECORD_LOST_SAMPLES && !(record.misc & MISC_DROPPED_BY_FILTER)) {
        tally->lost_samples += cursor_u64(&in);
    } else if (record.type == PERF_RECORD_THROTTLE) {
        tally->throttles++;
    }

    u64 time_ns = record.type <= PERF_RECORD_MMAP2 ? perf_record_time(data, record) : 0;
    if (time_ns && (!survey->first_ns || time_ns < survey->first_ns))
        survey->first_ns = time_ns;
    survey->last_ns = max_u64(survey->last_ns, time_ns);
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

static struct error *choose_events(struct survey *survey, const struct perf_data *data,
                                   const char *wanted)
{
    u32 best_score = 0;
    for (u32 i = 0; i < data->events.count; i++) {
        const struct perf_data_event *event = &data->events.items[i];
        u32 score = 1 + (is_clock(&event->attr) || is_cycles(&event->attr)) +
                    2 * (survey->events.items[i].samples > 0);
        if (score > best_score && (!wanted || has_name(event, wanted))) {
            best_score = score;
            survey->first_chosen = i;
        }
    }
    if (!best_score)
        return wanted ? no_such_event(data, wanted) : perf_data_damaged("it describes no event");

    const struct perf_event_attr *first = &data->events.items[survey->first_chosen].attr;
    for (u32 i = 0; i < data->events.count; i++) {
        struct surveyed_event *event = &survey->events.items[i];
        event->chosen = i == survey->first_chosen || is_twin(first, &data->events.items[i].attr);
        if (!event->chosen && event->samples)
            add_note(survey, "samples of %s were left out (%" PRIu64 "); --event chooses the event",
                     event_name(data, i), event->samples);
    }
    return NULL;
}

static int compare_numbers(const void *a, const void *b)
{
    return compare_u64(*(const u64 *)a, *(const u64 *)b);
}

// 0 if there are no gaps.
static u64 median_gap_ns(const struct survey *survey, const struct tally *tally)
{
    scoped(vector_release) u64_vector sizes = { 0 };
    for (size_t i = 0; i < tally->gaps.count; i++) {
        if (survey->events.items[tally->gaps.items[i].event].chosen)
            vector_push(&sizes, tally->gaps.items[i].size_ns);
    }
    vector_sort(&sizes, compare_numbers);
    return sizes.count ? sizes.items[sizes.count / 2] : 0;
}

static void choose_rate(struct survey *survey, const struct tally *tally,
                        const struct perf_data *data)
{
    const struct perf_event_attr *attr = &data->events.items[survey->first_chosen].attr;
    const char *name = event_name(data, survey->first_chosen);
    u64 period_ns = is_clock(attr) ? attr->sample_period : median_gap_ns(survey, tally);
    u64 rate_hz = period_ns ? (NS_PER_S + period_ns / 2) / period_ns : UNKNOWN_RATE_HZ;
    if (attr->freq)
        rate_hz = attr->sample_freq;
    survey->rate_hz = (u32)max_u64(1, min_u64(rate_hz, MAX_RATE_HZ));

    double error = (double)survey->rate_hz * (double)period_ns / NS_PER_S - 1;
    if (!is_clock(attr) && !is_cycles(attr))
        add_note(survey, "these are samples of %s, not of time: read shares and counts only", name);
    else if (!attr->freq && (!is_clock(attr) || error > 0.01 || error < -0.01))
        add_note(survey, "times are estimates: %s had a fixed period, taken as %u samples a second",
                 name, survey->rate_hz);
    if (!(attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)))
        add_note(survey, "perf recorded no callers; give it --call-graph dwarf, or -g");
}

struct error *survey_run(struct survey *survey, struct perf_data *data,
                         struct recorded_files *files, const char *wanted)
{
    *survey = (struct survey){ 0 };
    scoped(tally_free) struct tally tally = { .last_ns = map_of(u32[2], u64) };
    scoped(perf_stream_free) struct perf_stream in = perf_stream_of(data);
    vector_resize(&survey->events, data->events.count);
    for (struct perf_data_record record; perf_stream_next(&in, &record);) {
        struct error *err = perf_data_absorb(data, record);
        if (err)
            return err;
        vector_resize(&survey->events, data->events.count);
        count_record(survey, &tally, data, record);
        struct mapping_event mapping;
        if (perf_record_mapping(record.type, record.misc, record.body, &mapping))
            recorded_files_note(files, &mapping);
    }
    if (in.failure)
        return take(in.failure);
    if (*data->arch && !text_equal(data->arch, "x86_64"))
        return error_new("it was recorded on %s, and stackline reads only x86-64 code", data->arch);

    struct error *err = choose_events(survey, data, wanted);
    if (err)
        return err;
    choose_rate(survey, &tally, data);
    // From Linux 6.0 on perf reports the same losses both ways.
    survey->lost_samples = max_u64(tally.lost_records, tally.lost_samples);
    if (tally.throttles)
        add_note(survey, "the kernel throttled the sampling, so times are too short");
    return NULL;
}

void survey_free(struct survey *survey)
{
    vector_free(&survey->events);
    interner_free(&survey->notes);
}

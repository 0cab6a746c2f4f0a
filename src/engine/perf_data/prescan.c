#include "engine/perf_data/prescan.h"

#include <inttypes.h>

#include "arch/abi.h"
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

printf_like(2) static void add_note(struct prescan *prescan, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    scoped(memory_free) char *note = text_vformat(format, args);
    va_end(args);
    interner_add_text(&prescan->notes, note);
}

static void count_sample(struct prescan *prescan, struct tally *tally,
                         const struct perf_data_sample *sample)
{
    prescan->roles.events.items[sample->event].samples++;
    if (tally->gaps.count == MAX_GAPS)
        return;
    u64 *last_ns = map_insert(&tally->last_ns, (u32[]){ sample->event, sample->tid }, NULL);
    if (*last_ns && sample->time_ns > *last_ns)
        vector_push(&tally->gaps, (struct gap){ sample->event, sample->time_ns - *last_ns });
    *last_ns = sample->time_ns;
}

static void count_record(struct prescan *prescan, struct tally *tally, const struct perf_data *data,
                         struct perf_data_record record)
{
    struct cursor in = cursor_over(record.body);
    struct perf_data_sample sample;
    if (record.type == PERF_RECORD_SAMPLE && perf_sample_parse(data, record, &sample)) {
        count_sample(prescan, tally, &sample);
    } else if (record.type == PERF_RECORD_LOST) {
        cursor_u64(&in);
        tally->lost_records += cursor_u64(&in);
    } else if (record.type == PERF_RECORD_LOST_SAMPLES && !(record.misc & MISC_DROPPED_BY_FILTER)) {
        tally->lost_samples += cursor_u64(&in);
    } else if (record.type == PERF_RECORD_THROTTLE) {
        tally->throttles++;
    }

    u64 time_ns = record.type <= PERF_RECORD_MMAP2 ? perf_record_time(data, record) : 0;
    if (time_ns && (!prescan->first_ns || time_ns < prescan->first_ns))
        prescan->first_ns = time_ns;
    prescan->last_ns = max_u64(prescan->last_ns, time_ns);
}

static int compare_numbers(const void *a, const void *b)
{
    return compare_u64(*(const u64 *)a, *(const u64 *)b);
}

// 0 if there are no gaps.
static u64 median_gap_ns(const struct prescan *prescan, const struct tally *tally)
{
    scoped(vector_release) u64_vector sizes = { 0 };
    for (size_t i = 0; i < tally->gaps.count; i++) {
        if (prescan->roles.events.items[tally->gaps.items[i].event].role == EVENT_TIME)
            vector_push(&sizes, tally->gaps.items[i].size_ns);
    }
    vector_sort(&sizes, compare_numbers);
    return sizes.count ? sizes.items[sizes.count / 2] : 0;
}

static void choose_rate(struct prescan *prescan, const struct tally *tally,
                        const struct perf_data *data)
{
    const struct perf_event_attr *attr = &data->events.items[prescan->roles.time_event].attr;
    const char *name = event_full_name(data, prescan->roles.time_event);
    u64 period_ns = event_is_clock(attr) ? attr->sample_period : median_gap_ns(prescan, tally);
    u64 rate_hz = period_ns ? (NS_PER_S + period_ns / 2) / period_ns : UNKNOWN_RATE_HZ;
    if (attr->freq)
        rate_hz = attr->sample_freq;
    prescan->rate_hz = (u32)max_u64(1, min_u64(rate_hz, MAX_RATE_HZ));

    double error = (double)prescan->rate_hz * (double)period_ns / NS_PER_S - 1;
    if (!attr->freq && (!event_is_clock(attr) || error > 0.01 || error < -0.01))
        add_note(prescan,
                 "times are estimates: %s had a fixed period, taken as %u samples a second", name,
                 prescan->rate_hz);
}

static void note_events(struct prescan *prescan, const struct perf_data *data)
{
    for (u32 i = 0; i < data->events.count; i++) {
        const struct event_use *event = &prescan->roles.events.items[i];
        u64 callers = data->events.items[i].attr.sample_type &
                      (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
        if (event->samples && event->role == EVENT_LEFT_OUT)
            add_note(prescan,
                     "samples of %s were left out (%" PRIu64 "), since --event chose another",
                     event_full_name(data, i), event->samples);
        else if (event->samples && !callers)
            add_note(prescan, "perf recorded no callers; give it --call-graph dwarf, or -g");
    }
}

struct error *prescan_run(struct prescan *prescan, struct perf_data *data,
                          struct recorded_files *files, const char *wanted)
{
    *prescan = (struct prescan){ 0 };
    scoped(tally_free) struct tally tally = { .last_ns = map_of(u32[2], u64) };
    scoped(perf_stream_free) struct perf_stream in = perf_stream_of(data);
    vector_resize(&prescan->roles.events, data->events.count);
    for (struct perf_data_record record; perf_stream_next(&in, &record);) {
        struct error *err = perf_data_absorb(data, record);
        if (err)
            return err;
        vector_resize(&prescan->roles.events, data->events.count);
        count_record(prescan, &tally, data, record);
        struct mapping_event mapping;
        if (perf_record_mapping(record.type, record.misc, record.body, &mapping))
            recorded_files_note(files, &mapping);
    }
    if (in.failure)
        return take(in.failure);
    if (*data->arch && !text_equal(data->arch, PROCESSOR_UNAME))
        return error_new("it was recorded on %s, and stackline reads only " PROCESSOR_NAME " code",
                         data->arch);

    struct error *err = event_roles_assign(&prescan->roles, data, wanted);
    if (err)
        return err;
    note_events(prescan, data);
    prescan->rate_hz = UNKNOWN_RATE_HZ;
    if (prescan->roles.has_time)
        choose_rate(prescan, &tally, data);
    // From Linux 6.0 on perf reports the same losses both ways.
    prescan->lost_samples = max_u64(tally.lost_records, tally.lost_samples);
    if (tally.throttles)
        add_note(prescan, "the kernel throttled the sampling, so times and counts may be too low");
    return NULL;
}

void prescan_free(struct prescan *prescan)
{
    event_roles_free(&prescan->roles);
    interner_free(&prescan->notes);
}

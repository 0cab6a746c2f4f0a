#include "engine/perf_data/perf_sample.h"

#include "base/cursor.h"

// Newer than some of the headers that we build with.
#define FORMAT_LOST (1ULL << 4)
#define BRANCH_HARDWARE_INDEX (1ULL << 17)
#define BRANCH_COUNTERS (1ULL << 19)

static u64 size_of_words(u64 flags)
{
    return sizeof(u64) * (u64)__builtin_popcountll(flags);
}

static u64 word_at(struct bytes body, u64 offset)
{
    struct cursor in = cursor_at(body, offset);
    return cursor_u64(&in);
}

// perf sees to it that the id is at the same place for all events.
static const struct perf_data_event *event_of(const struct perf_data *data,
                                              struct perf_data_record record)
{
    if (data->events.count <= 1)
        return data->events.count ? data->events.items : NULL;
    u64 fields = data->events.items[0].attr.sample_type;
    u64 before = fields & (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR);
    u64 after = fields & (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
    if (fields & PERF_SAMPLE_IDENTIFIER)
        before = after = 0;
    else if (!(fields & PERF_SAMPLE_ID))
        return NULL;

    u64 id = word_at(record.body, record.type == PERF_RECORD_SAMPLE
                                      ? size_of_words(before)
                                      : record.body.size - size_of_words(after) - sizeof(u64));
    const u32 *index = map_find(&data->event_ids, &id);
    return index ? &data->events.items[*index] : NULL;
}

u64 perf_record_time(const struct perf_data *data, struct perf_data_record record)
{
    const struct perf_data_event *event = event_of(data, record);
    u64 fields = event ? event->attr.sample_type : 0;
    if (!(fields & PERF_SAMPLE_TIME))
        return 0;
    if (record.type == PERF_RECORD_SAMPLE)
        return word_at(record.body, size_of_words(fields & (PERF_SAMPLE_IDENTIFIER |
                                                            PERF_SAMPLE_IP | PERF_SAMPLE_TID)));
    u64 last = PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
               PERF_SAMPLE_IDENTIFIER;
    return event->attr.sample_id_all
               ? word_at(record.body, record.body.size - size_of_words(fields & last))
               : 0;
}

static struct bytes read_list(struct cursor *in, u64 count, u64 item_size)
{
    return cursor_bytes(in, min_u64(count, UINT32_MAX) * item_size);
}

// The times come before the values of a group, but between the value and the id of a lone event.
static void read_counts(struct cursor *in, u64 format, struct perf_data_sample *out)
{
    u64 times =
        size_of_words(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
    bool is_group = format & PERF_FORMAT_GROUP;
    u64 count = is_group ? cursor_u64(in) : 1;
    cursor_skip(in, is_group ? times : 0);
    out->count_id_offset = sizeof(u64) + (is_group ? 0 : times);
    out->count_size = out->count_id_offset + size_of_words(format & (PERF_FORMAT_ID | FORMAT_LOST));
    struct bytes counts = read_list(in, count, out->count_size);
    if (format & PERF_FORMAT_ID)
        out->counts = counts;
}

bool perf_sample_count(const struct perf_data_sample *sample, size_t index,
                       struct perf_data_count *out)
{
    size_t offset = index * sample->count_size;
    if (offset >= sample->counts.size)
        return false;
    *out = (struct perf_data_count){ word_at(sample->counts, offset + sample->count_id_offset),
                                     word_at(sample->counts, offset) };
    return true;
}

static void skip_branches(struct cursor *in, u64 branch_fields)
{
    u64 count = cursor_u64(in);
    cursor_skip(in, size_of_words(branch_fields & BRANCH_HARDWARE_INDEX));
    read_list(in, count,
              sizeof(struct perf_branch_entry) + size_of_words(branch_fields & BRANCH_COUNTERS));
}

static void read_user_state(struct cursor *in, const struct perf_event_attr *attr,
                            struct perf_data_sample *out)
{
    if (attr->sample_type & PERF_SAMPLE_REGS_USER)
        out->registers_abi = cursor_u64(in);
    if (out->registers_abi)
        out->registers = cursor_bytes(in, size_of_words(attr->sample_regs_user));
    if (attr->sample_type & PERF_SAMPLE_STACK_USER)
        out->stack = cursor_bytes(in, cursor_u64(in));
    if (out->stack.size)
        out->stack.size = min_u64(out->stack.size, cursor_u64(in)); // How much could be copied.
}

bool perf_sample_parse(const struct perf_data *data, struct perf_data_record record,
                       struct perf_data_sample *out)
{
    const struct perf_data_event *event = event_of(data, record);
    if (!event)
        return false;
    u64 fields = event->attr.sample_type;
    *out = (struct perf_data_sample){
        .event = (u32)(event - data->events.items),
        .has_chain = fields & PERF_SAMPLE_CALLCHAIN,
    };

    struct cursor in = cursor_at(record.body, size_of_words(fields & PERF_SAMPLE_IDENTIFIER));
    if (fields & PERF_SAMPLE_IP)
        out->address = cursor_u64(&in);
    if (fields & PERF_SAMPLE_TID) {
        out->pid = cursor_u32(&in);
        out->tid = cursor_u32(&in);
    }
    if (fields & PERF_SAMPLE_TIME)
        out->time_ns = cursor_u64(&in);
    cursor_skip(
        &in, size_of_words(fields & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
    if (fields & PERF_SAMPLE_CPU)
        out->cpu = (u32)cursor_u64(&in);
    if (fields & PERF_SAMPLE_PERIOD)
        out->period = cursor_u64(&in);
    else
        out->period = event->attr.freq ? 1 : event->attr.sample_period;
    if (fields & PERF_SAMPLE_READ)
        read_counts(&in, event->attr.read_format, out);
    if (out->has_chain)
        out->chain = read_list(&in, cursor_u64(&in), sizeof(u64));
    if (fields & PERF_SAMPLE_RAW)
        cursor_skip(&in, cursor_u32(&in));
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(&in, event->attr.branch_sample_type);
    read_user_state(&in, &event->attr, out);
    return !in.failed;
}

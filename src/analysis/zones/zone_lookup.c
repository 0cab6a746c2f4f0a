#include "analysis/zones/zone_lookup.h"

#include "analysis/pasted.h"
#include "base/scope.h"
#include "base/text.h"
#include "recording/unattributed.h"

struct probed_block {
    zone_event_id event;
    bool in_chosen;
    u64 start_ns;
};

struct probed_label {
    string_id name;
    struct buffer value;
};

struct probed_thread {
    struct zone_stream stream;
    bool has_record; // The stream's, which is still to come.
    vector(struct probed_block) blocks;
    u64 too_deep;
    vector(struct probed_label) labels;

    size_t next_range, end_range;
    // By start. The last is open; others may have ended.
    vector(const struct zone_range *) ranges;
    u64 chosen_until_ns;
    u64 time_ns;
};

static bool is_named(const struct tables *tables, struct zone_event_row event, const char *wanted)
{
    const char *subsystem = tables_text(tables, event.subsystem);
    const char *name = tables_text(tables, event.name);
    scoped(memory_free) char *whole = text_format("%s/%s", subsystem, name);
    return pasted_is(wanted, name) || pasted_is(wanted, whole) ||
           pasted_is_with_number(wanted, name, " (", " open)", &(u64){ 0 });
}

struct error *zone_filter_init(struct zone_filter *filter, const struct recording *recording,
                               const char *zone, const char *const labels[ZONE_FILTER_MAX_LABELS])
{
    const struct zones *zones = &recording->zones;
    *filter = (struct zone_filter){ 0 };
    memcpy(filter->labels, labels, sizeof(filter->labels));
    if (labels[0] && !zones->chunks.count && !zones->scopes.count)
        return error_new("the recording has no labels");
    if (!zone)
        return NULL;

    filter->events = alloc_zeroed(zones->events.count + 1, sizeof(bool));
    bool any = false;
    for (size_t id = 1; id < zones->events.count; id++) {
        filter->events[id] = is_named(&recording->tables, zones->events.items[id].row, zone);
        any |= filter->events[id];
    }
    if (any)
        return NULL;
    struct error *err = error_new("the recording has no zone \"%s\"", zone);
    return zones->count ? error_hint(err, "\"stackline report --by zone\" lists its zones.") : err;
}

void zone_filter_free(struct zone_filter *filter)
{
    free(take(filter->events));
}

static void drop_labels(struct probed_thread *thread)
{
    while (thread->labels.count)
        buffer_free(&thread->labels.items[--thread->labels.count].value);
}

static void set_label(struct probed_thread *thread, string_id name, struct bytes value)
{
    size_t index = 0;
    while (index < thread->labels.count && thread->labels.items[index].name != name)
        index++;
    if (index == thread->labels.count) {
        if (index == ZONE_MAX_LABELS || !value.size)
            return;
        vector_push(&thread->labels, (struct probed_label){ .name = name });
    }
    struct probed_label *label = &thread->labels.items[index];
    label->value.count = 0;
    if (value.size) {
        text_add_utf8(&label->value, value);
    } else {
        buffer_free(&label->value);
        *label = thread->labels.items[--thread->labels.count];
    }
}

static bool in_chosen_block(const struct probed_thread *thread)
{
    return thread->blocks.count && vector_last(&thread->blocks).in_chosen;
}

static void apply(struct probed_thread *thread, const struct zone_record *record,
                  const bool *chosen)
{
    if (record->op == ZONE_BEGIN || record->op == ZONE_RESUME) {
        bool in_chosen = chosen && (chosen[record->event] || in_chosen_block(thread));
        if (thread->blocks.count == ZONE_MAX_DEPTH)
            thread->too_deep++;
        else
            vector_push(&thread->blocks,
                        (struct probed_block){ record->event, in_chosen, record->time_ns });
    } else if (record->op == ZONE_END || record->op == ZONE_SUSPEND) {
        if (thread->too_deep)
            thread->too_deep--;
        else if (thread->blocks.count)
            thread->blocks.count--;
    } else if (record->op == ZONE_GAP) {
        thread->blocks.count = thread->too_deep = 0;
        drop_labels(thread);
    } else if (record->op == ZONE_LABEL && record->key) {
        set_label(thread, (string_id)record->key, record->text);
    } else if (record->op == ZONE_LABEL) {
        drop_labels(thread);
    }
}

static void drop_ended_ranges(struct probed_thread *thread, u64 time_ns)
{
    while (thread->ranges.count && vector_last(&thread->ranges)->end_ns <= time_ns)
        thread->ranges.count--;
}

static void advance(struct zone_lookup *probe, struct probed_thread *thread, u64 time_ns)
{
    const bool *chosen = probe->filter->events;
    while (thread->has_record && thread->stream.record.time_ns <= time_ns) {
        apply(thread, &thread->stream.record, chosen);
        thread->has_record = zone_stream_next(&thread->stream);
    }
    thread->time_ns = time_ns;
    drop_ended_ranges(thread, time_ns);
    for (; thread->next_range < thread->end_range; thread->next_range++) {
        const struct zone_range *range = &probe->recording->zones.ranges.items[thread->next_range];
        if (range->start_ns > time_ns)
            break;
        if (range->end_ns > time_ns)
            vector_push(&thread->ranges, range);
        if (chosen && chosen[range->event])
            thread->chosen_until_ns = max_u64(thread->chosen_until_ns, range->end_ns);
    }
}

static struct probed_thread *thread_of(struct zone_lookup *probe, thread_id id)
{
    const struct zones *zones = &probe->recording->zones;
    if (!zones_on_thread(zones, id))
        return NULL;
    vector_resize(&probe->threads, zones->threads.count);
    if (!probe->threads.items[id]) {
        struct probed_thread *thread = alloc_new(struct probed_thread);
        thread->stream = zone_stream_open(probe->recording, id, &probe->codec);
        thread->has_record = zone_stream_next(&thread->stream);
        thread->next_range = zones->threads.items[id].first_range;
        thread->end_range = zones->threads.items[id].end_range;
        probe->threads.items[id] = thread;
    }
    return probe->threads.items[id];
}

static bool has_label(const struct tables *tables, struct probed_thread *thread, const char *wanted)
{
    for (size_t i = 0; i < thread->labels.count; i++) {
        const char *name = tables_text(tables, thread->labels.items[i].name);
        size_t size = strlen(name);
        if (text_starts_with(wanted, name) && wanted[size] == '=' &&
            text_equal(wanted + size + 1, buffer_text(&thread->labels.items[i].value)))
            return true;
    }
    return false;
}

static struct zone_verdict judge_latest(const struct zone_lookup *probe, u64 time_ns)
{
    const char *const *labels = probe->filter->labels;
    struct probed_thread *thread = probe->latest;
    if (!probe->labelled)
        return (struct zone_verdict){ .has_labels = !labels[0] };
    struct zone_verdict verdict = { thread && in_chosen_block(thread),
                                    thread && thread->chosen_until_ns > time_ns, true };
    for (size_t i = 0; i < ZONE_FILTER_MAX_LABELS && labels[i]; i++)
        verdict.has_labels &= has_label(&probe->recording->tables, probe->labelled, labels[i]);
    return verdict;
}

struct zone_verdict zone_lookup_at(struct zone_lookup *probe, thread_id id, u64 time_ns)
{
    probe->labelled = probe->latest = thread_of(probe, id);
    if (probe->latest)
        advance(probe, probe->latest, time_ns);
    return judge_latest(probe, time_ns);
}

// A scope is put to the filter as if it were a thread, in the place of thread 0. It starts with the
// labels of `base`, which may be NULL.
static struct probed_thread *scope_as_thread(struct zone_lookup *probe, scope_id id,
                                             const struct probed_thread *base)
{
    const struct recording *recording = probe->recording;
    vector_resize(&probe->threads, recording->zones.threads.count);
    if (!probe->threads.items[0])
        probe->threads.items[0] = alloc_new(struct probed_thread);
    struct probed_thread *tasks = probe->threads.items[0];
    apply(tasks, &(struct zone_record){ .op = ZONE_GAP }, NULL);
    for (size_t i = 0; base && i < base->labels.count; i++)
        set_label(tasks, base->labels.items[i].name, buffer_bytes(&base->labels.items[i].value));

    const struct zone_scope *scopes = recording->zones.scopes.items;
    for (probe->scopes.count = 0; id; id = scopes[id].row.parent)
        vector_push(&probe->scopes, id);
    for (size_t i = probe->scopes.count; i--;) {
        struct scope_row row = scopes[probe->scopes.items[i]].row;
        struct zone_record record = {
            .op = row.event ? ZONE_BEGIN : ZONE_LABEL,
            .event = row.event,
            .key = row.label_name,
            .text = interner_bytes(&recording->tables.strings, row.label_value),
        };
        apply(tasks, &record, probe->filter->events);
    }
    return tasks;
}

// A sample's time is rounded down to a microsecond. A long wait may have ends that are known only
// to a period, so its middle counts; a short one weighs more than it lasted, so its start does.
static u64 lookup_time_ns(struct zone_lookup *probe, const struct sample *sample)
{
    probe->period_ns = probe->period_ns ?: recording_period_ns(probe->recording);
    bool is_long = sample->state != STATE_ON_CPU && sample->weight >= 2 * probe->period_ns;
    return sample->time_ns + (is_long ? sample->weight : NS_PER_US) / 2;
}

bool zone_lookup_sample(struct zone_lookup *probe, const struct sample *sample)
{
    bool is_untimed = unattributed_is_untimed(&probe->recording->tables, sample->stack);
    thread_id thread = is_untimed ? 0 : sample->thread;
    u64 time_ns = lookup_time_ns(probe, sample);
    // What the thread was in says nothing about the tasks that were not running.
    probe->labelled = probe->latest = sample->suspended_tasks ? NULL : thread_of(probe, thread);
    if (probe->latest)
        advance(probe, probe->latest, time_ns);
    if (sample->scope)
        probe->labelled = scope_as_thread(probe, sample->scope, probe->latest);
    if (sample->suspended_tasks)
        probe->latest = probe->labelled;
    struct zone_verdict verdict = judge_latest(probe, time_ns);
    return verdict.has_labels && (!probe->filter->events || verdict.in_block || verdict.in_range);
}

static zone_event_id innermost_event(const struct probed_thread *thread)
{
    const struct zone_range *range = thread->ranges.count ? vector_last(&thread->ranges) : NULL;
    if (thread->blocks.count &&
        (!range || vector_last(&thread->blocks).start_ns >= range->start_ns))
        return vector_last(&thread->blocks).event;
    return range ? range->event : 0;
}

static int compare_labels(const void *a, const void *b)
{
    return strcmp(((const struct label *)a)->name, ((const struct label *)b)->name);
}

zone_event_id zone_lookup_innermost(const struct zone_lookup *probe)
{
    return probe->latest ? innermost_event(probe->latest) : 0;
}

static struct label_list add_labels(struct zone_lookup *probe, const char *name_of_zone_label)
{
    struct probed_thread *thread = probe->labelled;
    size_t first = probe->labels.count;
    for (size_t i = 0; thread && i < thread->labels.count; i++) {
        const char *name = tables_text(&probe->recording->tables, thread->labels.items[i].name);
        vector_push(&probe->labels,
                    (struct label){ text_equal(name, ZONE_LABEL_NAME) ? name_of_zone_label : name,
                                    buffer_text(&thread->labels.items[i].value) });
    }
    if (probe->labels.count > first)
        qsort(probe->labels.items + first, probe->labels.count - first, sizeof(struct label),
              compare_labels);
    return (struct label_list){ probe->labels.items, probe->labels.count };
}

struct label_list zone_lookup_labels(struct zone_lookup *probe)
{
    const struct recording *recording = probe->recording;
    probe->labels.count = 0;
    zone_event_id event = zone_lookup_innermost(probe);
    if (event) {
        string_id name = recording->zones.events.items[event].row.name;
        vector_push(&probe->labels,
                    (struct label){ ZONE_LABEL_NAME, tables_text(&recording->tables, name) });
    }
    return add_labels(probe, "label.zone");
}

struct label_list zone_lookup_own_labels(struct zone_lookup *probe)
{
    probe->labels.count = 0;
    return add_labels(probe, ZONE_LABEL_NAME);
}

u64 zone_lookup_next_labels(struct zone_lookup *probe, thread_id id, u64 until_ns)
{
    struct probed_thread *thread = thread_of(probe, id);
    for (; thread && thread->has_record && thread->stream.record.time_ns < until_ns;
         thread->has_record = zone_stream_next(&thread->stream)) {
        if (thread->stream.record.op == ZONE_LABEL)
            return thread->stream.record.time_ns;
        apply(thread, &thread->stream.record, probe->filter->events);
    }
    return until_ns;
}

static int compare_ids(const void *a, const void *b)
{
    return compare_u64(*(const u32 *)a, *(const u32 *)b);
}

void zone_lookup_groups(const struct zone_lookup *probe, u32_vector *out)
{
    const struct zone_event *events = probe->recording->zones.events.items;
    const struct probed_thread *thread = probe->latest;
    out->count = 0;
    if (!thread)
        return;
    for (size_t i = 0; i < thread->blocks.count; i++)
        vector_push(out, events[thread->blocks.items[i].event].group);
    size_t ranges = thread->ranges.count;
    for (size_t i = ranges - min_u64(ranges, ZONE_MAX_DEPTH); i < ranges; i++) {
        if (thread->ranges.items[i]->end_ns > thread->time_ns)
            vector_push(out, events[thread->ranges.items[i]->event].group);
    }
    vector_sort(out, compare_ids);
    size_t kept = 0;
    for (size_t i = 0; i < out->count; i++) {
        if (!kept || out->items[kept - 1] != out->items[i])
            out->items[kept++] = out->items[i];
    }
    out->count = kept;
}

void zone_lookup_free(struct zone_lookup *probe)
{
    for (size_t i = 0; i < probe->threads.count; i++) {
        struct probed_thread *thread = probe->threads.items[i];
        if (!thread)
            continue;
        zone_stream_free(&thread->stream);
        drop_labels(thread);
        vector_free(&thread->labels);
        vector_free(&thread->blocks);
        vector_free(&thread->ranges);
        free(thread);
    }
    vector_free(&probe->threads);
    vector_free(&probe->labels);
    vector_free(&probe->scopes);
    chunk_codec_free(&probe->codec);
    probe->labelled = probe->latest = NULL;
}

#include "analysis/measure.h"

#include <inttypes.h>

#include "analysis/heap_remarks.h"
#include "analysis/waits/task_kinds.h"
#include "base/scope.h"
#include "base/text.h"
#include "recording/growth.h"

enum { MAX_NAMES_IN_HINT = 40 };

static const struct {
    const char *name, *title;
} of_time[MEASURE_TYPED + 1] = {
    [MEASURE_CPU] = { "cpu", "CPU time" },
    [MEASURE_WALL] = { "wall", "wall time" },
    [MEASURE_OFF_CPU] = { "off-cpu", "off-CPU time" },
    [MEASURE_GIL_WAIT] = { "gil-wait", "GIL wait time" },
    [MEASURE_TASK] = { "task", "task time" },
    [MEASURE_TYPED] = { "events", "events" },
};

void selection_set_measure(struct selection *selection, const char *name)
{
    selection->type_name = name;
    selection->measure = MEASURE_CPU;
    while (selection->measure < MEASURE_TYPED &&
           !text_equal(name, of_time[selection->measure].name))
        selection->measure++;
}

static bool needs_waits(enum measure measure)
{
    return measure == MEASURE_WALL || measure == MEASURE_OFF_CPU || measure == MEASURE_GIL_WAIT;
}

bool measure_has_growth(const struct recording *recording)
{
    for (sample_type_id id = 1; id < recording->sample_types.count; id++) {
        string_id name = recording->sample_types.items[id].name;
        if (text_equal(tables_text(&recording->tables, name), GROWTH_TYPE_NAME))
            return true;
    }
    return false;
}

void measure_list(const struct recording *recording, measure_vector *out)
{
    bool has_time = recording_has_time(recording), has_waits = recording_has_waits(recording);
    for (enum measure measure = MEASURE_CPU; has_time && measure < MEASURE_TYPED; measure++) {
        if (measure == MEASURE_TASK ? task_kinds_of(recording) != 0
                                    : has_waits || !needs_waits(measure))
            vector_push(out, (struct measure_entry){ measure, SAMPLE_TYPE_TIME,
                                                     of_time[measure].name, UNIT_NANOSECONDS });
    }
    for (sample_type_id id = 1; id < recording->sample_types.count; id++) {
        struct sample_type_row type = recording->sample_types.items[id];
        const char *name = tables_text(&recording->tables, type.name);
        vector_push(out, (struct measure_entry){ MEASURE_TYPED, id, name, type.unit });
    }
}

static void add_to_total(struct type_total *total, const struct sample *sample)
{
    total->samples++;
    total->weight += sample->weight;
    total->variance += sample->variance;
}

struct type_total measure_total(const struct recording *recording,
                                const struct selection *selection, sample_type_id type)
{
    struct type_total total = { 0 };
    enum heap_measure heap = recording->sample_types.items[type].heap;
    if (heap_measure_is_held(heap)) {
        struct heap_scope scope = selection_heap_scope(selection);
        scope.pid = 0;
        scoped(held_heap_free) struct held_heap held;
        held_heap_find(&held, recording, scope, heap);
        for (size_t i = 0; i < held.blocks.count; i++)
            add_to_total(&total, &held.blocks.items[i]);
        return total;
    }
    scoped(sample_reader_free) struct sample_reader in = { .recording = recording, .type = type };
    for (struct sample sample; sample_reader_next(&in, &sample);) {
        if (selection_cut_to_time(selection, &sample))
            add_to_total(&total, &sample);
    }
    return total;
}

static struct error *lacks_measure(const struct profile *profile, const measure_vector *measures)
{
    const struct selection *selection = &profile->selection;
    scoped(buffer_free) struct buffer names = { 0 };
    for (size_t i = 0; i < min_u64(measures->count, MAX_NAMES_IN_HINT); i++)
        buffer_printf(&names, "%s%s", i ? ", " : "", measures->items[i].name);
    if (measures->count > MAX_NAMES_IN_HINT)
        buffer_add_text(&names, ", ...");

    const char *wanted = selection->measure == MEASURE_TYPED ? selection->type_name
                                                             : of_time[selection->measure].name;
    struct error *err = error_new("the recording has no measure \"%s\"; --measure takes %s", wanted,
                                  buffer_text(&names));
    if (selection_wants_heap(selection) && measure_has_growth(profile->recording))
        return error_hint(err, GROWTH_HINT);
    if (selection_wants_heap(selection))
        return error_hint(
            err, "Start the command with \"stackline record --memory\" to sample its allocations.");
    if (needs_waits(selection->measure) && recording_has_time(profile->recording))
        return error_hint(err, "Record with --idle to get the time off the CPU too.");
    return err;
}

struct error *measure_settle(struct profile *profile)
{
    struct selection *selection = &profile->selection;
    scoped(vector_release) measure_vector measures = { 0 };
    measure_list(profile->recording, &measures);
    profile->unit = UNIT_NANOSECONDS;
    if (!measures.count) // The chunk of types was damaged, or the file was cut before it.
        vector_push(&measures, (struct measure_entry){ MEASURE_CPU, SAMPLE_TYPE_TIME, "cpu",
                                                       UNIT_NANOSECONDS });
    bool has_time = recording_has_time(profile->recording);
    if (selection->measure == MEASURE_DEFAULT && selection->tasks_only && has_time)
        selection->measure = MEASURE_TASK;
    if (selection->measure == MEASURE_TASK && has_time)
        return NULL; // task_stacks_build says more of a recording without tasks.
    if (selection->measure == MEASURE_DEFAULT) {
        bool has_waits = recording_has_waits(profile->recording);
        selection->measure = has_waits ? MEASURE_WALL : measures.items[0].measure;
        selection->type_name = measures.items[0].name;
    }

    const struct measure_entry *found = NULL;
    for (size_t i = 0; i < measures.count; i++) {
        const struct measure_entry *entry = &measures.items[i];
        if (entry->measure != selection->measure ||
            (entry->type && !text_equal(entry->name, selection->type_name)))
            continue;
        if (found)
            return error_new("the recordings have \"%s\" in unlike units: %s and %s", entry->name,
                             unit_name(found->unit), unit_name(entry->unit));
        found = entry;
    }
    if (!found)
        return lacks_measure(profile, &measures);
    profile->type = found->type;
    profile->unit = found->unit;
    return NULL;
}

const char *profile_measure_name(const struct profile *profile)
{
    if (!profile->type)
        return of_time[profile->selection.measure].name;
    return tables_text(profile->tables, profile->recording->sample_types.items[profile->type].name);
}

const char *profile_measure_title(const struct profile *profile)
{
    if (profile->type && text_equal(profile_measure_name(profile), GROWTH_TYPE_NAME))
        return GROWTH_TITLE;
    return profile->type ? profile_measure_name(profile)
                         : of_time[profile->selection.measure].title;
}

u64 profile_period(const struct profile *profile)
{
    return profile->type ? profile->recording->sample_types.items[profile->type].period
                         : recording_period_ns(profile->recording);
}

// Waits differ in length, so their number says little. That threads add up says more.
void profile_add_headline(const struct profile *profile, struct buffer *out)
{
    const struct profile_counts *counts = &profile->counts;
    bool by_samples = profile->selection.measure == MEASURE_CPU || profile->type;
    u64 count = by_samples ? counts->samples : counts->threads;
    if (profile_heap_measure(profile)) {
        profile_add_heap_headline(profile, out);
        buffer_printf(out, ", from %" PRIu64 " sample%s", count, text_plural(count));
        return;
    }
    buffer_printf(out, "%s %s", profile_format(profile, counts->weight).text,
                  profile->unit == UNIT_NANOSECONDS ? "of " : "");
    text_add_printable(out, profile_measure_title(profile));
    buffer_printf(out, " in %" PRIu64 " %s%s", count, by_samples ? "sample" : "thread",
                  text_plural(count));
}

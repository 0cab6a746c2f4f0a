#include "analysis/zones/slowest.h"

#include "base/scope.h"
#include "base/text.h"

struct chooser {
    struct slowest *slowest;
    const struct profile *profile;
    const bool *groups;
    size_t limit;
    u64 least_ns; // What it takes to be among those that are kept.
};

static int compare_durations(const void *left, const void *right)
{
    const struct zone_instance *a = left, *b = right;
    return compare_u64(b->duration_ns, a->duration_ns) ?: compare_u64(a->start_ns, b->start_ns)
        ?: compare_u64(a->thread, b->thread) ?: compare_u64(a->event, b->event);
}

static void keep_longest(struct chooser *chooser)
{
    struct slowest *slowest = chooser->slowest;
    vector_sort(&slowest->instances, compare_durations);
    while (slowest->instances.count > chooser->limit) {
        chooser->least_ns = vector_last(&slowest->instances).duration_ns;
        free(slowest->instances.items[--slowest->instances.count].text);
    }
}

static void add_piece(void *context, const struct zone_piece *piece)
{
    struct chooser *chooser = context;
    const bool *chosen = chooser->profile->zone_filter.events;
    if (piece->ending == ENDING_SUSPENDED || (chosen && !chosen[piece->event]) ||
        (chooser->groups && !chooser->groups[zone_event_of(chooser->profile, piece->event).group]))
        return;
    chooser->slowest->count++;
    u64 duration_ns = piece->whole.end_ns - piece->whole.start_ns;
    if (duration_ns < chooser->least_ns)
        return;
    struct zone_instance instance = {
        .event = piece->event,
        .thread = piece->whole.thread,
        .lane = piece->lane,
        .ending = piece->ending,
        .start_ns = piece->whole.start_ns,
        .duration_ns = duration_ns,
        .suspended_ns = duration_ns - min_u64(piece->length_ns, duration_ns),
        .first_step_ns = piece->whole.first_step_ns,
        .text = text_copy(piece->text),
    };
    vector_push(&chooser->slowest->instances, instance);
    if (chooser->slowest->instances.count > 2 * chooser->limit)
        keep_longest(chooser);
}

static void add_labels(struct slowest *slowest, struct zone_instance *instance,
                       struct label_list labels, bool is_start)
{
    struct interner *texts = &slowest->texts;
    for (size_t i = 0; i < labels.count; i++) {
        const char *value = interner_keep_text(texts, labels.items[i].value);
        struct instance_label *known = instance->labels.items;
        size_t at = 0;
        while (at < instance->labels.count && !text_equal(known[at].name, labels.items[i].name))
            at++;
        if (at == instance->labels.count && at < ZONE_MAX_LABELS)
            vector_push(&instance->labels,
                        (struct instance_label){ labels.items[i].name, value, is_start });
        else if (at < instance->labels.count && !known[at].is_from_start &&
                 known[at].value != value)
            known[at].value = NULL;
    }
}

static int compare_starts(const void *left, const void *right)
{
    const struct zone_instance *a = left, *b = right;
    return compare_u64(a->thread, b->thread) ?: compare_u64(a->start_ns, b->start_ns);
}

// While a span lasts, its thread may do anything else.
static u64 labels_end_ns(const struct zone_instance *instance)
{
    return instance->start_ns + (instance->lane == LANE_SPANS ? 0 : instance->first_step_ns);
}

// Goes through one thread's labels once, for all its instances. Returns the next thread's first.
static struct zone_instance *label_thread(struct slowest *slowest, struct zone_lookup *probe,
                                          struct zone_instance *next)
{
    const struct zone_instance *end = slowest->instances.items + slowest->instances.count;
    thread_id thread = next->thread;
    scoped(vector_release) vector(struct zone_instance *) open = { 0 };
    for (bool has_next = true; has_next || open.count;) {
        u64 until_ns = has_next ? next->start_ns : UINT64_MAX;
        u64 time_ns = open.count ? zone_lookup_next_labels(probe, thread, until_ns) : until_ns;
        zone_lookup_at(probe, thread, time_ns);
        struct label_list labels = zone_lookup_own_labels(probe);
        for (size_t i = open.count; i--;) {
            if (time_ns < labels_end_ns(open.items[i]))
                add_labels(slowest, open.items[i], labels, false);
            else
                open.items[i] = open.items[--open.count];
        }
        if (has_next && time_ns == until_ns) {
            add_labels(slowest, next, labels, true);
            vector_push(&open, next);
            has_next = ++next < end && next->thread == thread;
        }
    }
    return next;
}

static int compare_labels(const void *a, const void *b)
{
    return strcmp(((const struct instance_label *)a)->name,
                  ((const struct instance_label *)b)->name);
}

static void find_labels(struct slowest *slowest, const struct recording *recording)
{
    scoped(zone_lookup_free) struct zone_lookup probe = { .recording = recording,
                                                          .filter = &(struct zone_filter){ 0 } };
    vector_sort(&slowest->instances, compare_starts);
    const struct zone_instance *end = slowest->instances.items + slowest->instances.count;
    for (struct zone_instance *next = slowest->instances.items; next < end;)
        next = label_thread(slowest, &probe, next);
    for (struct zone_instance *at = slowest->instances.items; at < end; at++) {
        size_t kept = 0;
        for (size_t i = 0; i < at->labels.count; i++) {
            if (at->labels.items[i].value)
                at->labels.items[kept++] = at->labels.items[i];
        }
        at->labels.count = kept;
        vector_sort(&at->labels, compare_labels);
    }
    vector_sort(&slowest->instances, compare_durations);
}

void slowest_build(struct slowest *slowest, const struct profile *profile, size_t limit,
                   const bool *groups)
{
    *slowest = (struct slowest){ 0 };
    struct chooser chooser = { slowest, profile, groups, limit, 0 };
    bool has_labels = zone_walk(profile, &(struct zone_visitor){ &chooser, .leave = add_piece });
    keep_longest(&chooser);
    if (has_labels && slowest->instances.count)
        find_labels(slowest, profile->recording);
}

void slowest_free(struct slowest *slowest)
{
    for (size_t i = 0; i < slowest->instances.count; i++) {
        free(slowest->instances.items[i].text);
        vector_free(&slowest->instances.items[i].labels);
    }
    vector_free(&slowest->instances);
    interner_free(&slowest->texts);
}

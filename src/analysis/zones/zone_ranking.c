#include "analysis/zones/zone_ranking.h"

#include <math.h>

#include "base/alloc.h"

struct builder {
    struct zone_ranking *ranking;
    const struct profile *profile;
    // One more than the index of a row: by group, and for counters by group and process.
    u32 *zone_rows, *mark_rows;
    struct map counter_rows;
};

static struct zone_row *row_of(struct builder *builder, zone_event_id event)
{
    u32 *number = &builder->zone_rows[zone_event_of(builder->profile, event).group];
    if (!*number) {
        vector_push(&builder->ranking->zones, (struct zone_row){ .event = event });
        *number = (u32)builder->ranking->zones.count;
    }
    return &builder->ranking->zones.items[*number - 1];
}

static void add_piece(void *builder, const struct zone_piece *piece)
{
    struct zone_row *row = row_of(builder, piece->event);
    row->count += piece->counts;
    row->open += piece->ending == ENDING_OPEN;
    row->self_ns += piece->self_ns;
    if (!piece->recursive) {
        row->total_ns += piece->end_ns - piece->start_ns;
        row->suspended_ns += piece->suspended_ns;
    }
    if (piece->has_length)
        quantiles_add(&row->lengths, piece->length_ns);
}

static void add_abandoned(void *builder, zone_event_id event)
{
    row_of(builder, event)->open++;
}

static void add_mark(void *context, thread_id thread, zone_event_id event, u64 time_ns,
                     const char *text)
{
    struct builder *builder = context;
    u32 *number = &builder->mark_rows[zone_event_of(builder->profile, event).group];
    if (!*number) {
        vector_push(&builder->ranking->marks, (struct mark_row){ .event = event });
        *number = (u32)builder->ranking->marks.count;
    }
    builder->ranking->marks.items[*number - 1].count++;
}

static void add_value(void *context, thread_id thread, zone_event_id event, u64 time_ns,
                      double value)
{
    struct builder *builder = context;
    process_id process = builder->profile->recording->threads.items[thread].process;
    u32 key[] = { zone_event_of(builder->profile, event).group, process };
    u32 *number = map_insert(&builder->counter_rows, key, NULL);
    if (!*number) {
        vector_push(&builder->ranking->counters,
                    (struct counter_row){ event, process, .min = value, .max = value });
        *number = (u32)builder->ranking->counters.count;
    }
    struct counter_row *row = &builder->ranking->counters.items[*number - 1];
    row->count++;
    row->min = fmin(row->min, value);
    row->max = fmax(row->max, value);
    row->last = value;
}

static int by_total(const void *a, const void *b)
{
    const struct zone_row *left = a, *right = b;
    int order = compare_u64(right->total_ns, left->total_ns);
    return order ? order : compare_u64(left->event, right->event);
}

static int by_self(const void *a, const void *b)
{
    int order =
        compare_u64(((const struct zone_row *)b)->self_ns, ((const struct zone_row *)a)->self_ns);
    return order ? order : by_total(a, b);
}

void zone_ranking_build(struct zone_ranking *ranking, const struct profile *profile)
{
    *ranking = (struct zone_ranking){ 0 };
    size_t events = profile->recording->zones.events.count + 1;
    struct builder builder = { ranking, profile, alloc_zeroed(events, sizeof(u32)),
                               alloc_zeroed(events, sizeof(u32)), map_of(u32[2], u32) };
    zone_walk(profile,
              &(struct zone_visitor){ &builder, .leave = add_piece, .abandon = add_abandoned,
                                      .mark = add_mark, .counter = add_value });
    free(builder.zone_rows);
    free(builder.mark_rows);
    map_free(&builder.counter_rows);

    for (size_t i = 0; i < ranking->zones.count; i++) {
        struct zone_row *row = &ranking->zones.items[i];
        row->median_ns = quantiles_get(&row->lengths, 50);
        row->p99_ns = quantiles_get(&row->lengths, 99);
        quantiles_free(&row->lengths);
        ranking->count += row->count;
        ranking->open += row->open;
        ranking->self_ns += row->self_ns;
    }
    vector_sort(&ranking->zones, by_self);
}

void zone_ranking_sort_by_total(struct zone_ranking *ranking)
{
    vector_sort(&ranking->zones, by_total);
}

void zone_ranking_free(struct zone_ranking *ranking)
{
    vector_free(&ranking->zones);
    vector_free(&ranking->marks);
    vector_free(&ranking->counters);
}

#include "export/timeline/zone_counters.h"

enum { KEPT_PER_SLOT = 3 };

// Of four values, one before the last is neither the least nor the greatest.
static void drop_middling(struct counter_series *series)
{
    struct counter_value *values = series->values.items + series->slot_first;
    size_t least = 0, greatest = 0, dropped = 0;
    for (size_t i = 1; i < KEPT_PER_SLOT; i++) {
        least = values[i].value < values[least].value ? i : least;
        greatest = values[i].value > values[greatest].value ? i : greatest;
    }
    while (dropped == least || dropped == greatest)
        dropped++;
    memmove(values + dropped, values + dropped + 1, (KEPT_PER_SLOT - dropped) * sizeof(*values));
    series->values.count--;
}

void zone_counters_add(struct zone_counters *counters, const struct profile *profile,
                       thread_id thread, zone_event_id event, struct counter_value value)
{
    u32 key[] = { profile->recording->threads.items[thread].process,
                  zone_event_of(profile, event).group };
    if (!counters->list.count)
        counters->numbers = map_of(u32[2], u32);
    u32 *number = map_insert(&counters->numbers, key, NULL);
    if (!*number) {
        vector_push(&counters->list, (struct counter_series){ .process = key[0], .group = key[1] });
        *number = (u32)counters->list.count;
    }
    struct counter_series *series = &counters->list.items[*number - 1];
    if (!counters->slot_ns || value.time_ns / counters->slot_ns != series->slot) {
        series->slot = counters->slot_ns ? value.time_ns / counters->slot_ns : 0;
        series->slot_first = series->values.count;
    }
    vector_push(&series->values, value);
    if (series->values.count - series->slot_first > KEPT_PER_SLOT)
        drop_middling(series);
}

void zone_counters_free(struct zone_counters *counters)
{
    for (size_t i = 0; i < counters->list.count; i++)
        vector_free(&counters->list.items[i].values);
    vector_free(&counters->list);
    map_free(&counters->numbers);
}

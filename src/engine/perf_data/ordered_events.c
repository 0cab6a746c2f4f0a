#include "engine/perf_data/ordered_events.h"

#include <string.h>

enum { MAX_HELD_BYTES = 256 << 20 }; // For files that mark no rounds.

static int compare_records(const void *a, const void *b)
{
    const struct timed_record *left = a, *right = b;
    int order = compare_u64(left->time_ns, right->time_ns);
    return order ? order : compare_u64(left->number, right->number);
}

static u64 cost_of(struct perf_data_record record)
{
    return sizeof(struct timed_record) + record.body.size;
}

// Delivers all up to that time, and then as many more as leave `kept_bytes`.
static void deliver_until(struct ordered_events *order, u64 time_ns, u64 kept_bytes)
{
    vector_sort(&order->held, compare_records);
    size_t done = 0;
    for (; done < order->held.count; done++) {
        struct timed_record *next = &order->held.items[done];
        if (next->time_ns > time_ns && order->held_bytes <= kept_bytes)
            break;
        order->delivered_ns = max_u64(order->delivered_ns, next->time_ns);
        order->deliver(order->context, next->record, order->delivered_ns);
        order->held_bytes -= cost_of(next->record);
        free((void *)next->record.body.data);
    }
    order->held.count -= done;
    if (done)
        memmove(order->held.items, order->held.items + done,
                order->held.count * sizeof(struct timed_record));
}

void ordered_events_add(struct ordered_events *order, struct perf_data_record record, u64 time_ns)
{
    if (!time_ns) {
        order->deliver(order->context, record, order->delivered_ns);
        return;
    }
    record.body.data = alloc_copy(record.body.data, record.body.size);
    vector_push(&order->held, (struct timed_record){ time_ns, order->added++, record });
    order->newest_ns = max_u64(order->newest_ns, time_ns);
    order->held_bytes += cost_of(record);
    if (order->held_bytes > MAX_HELD_BYTES)
        deliver_until(order, 0, MAX_HELD_BYTES / 2);
}

void ordered_events_end_round(struct ordered_events *order)
{
    deliver_until(order, order->newest_of_last_round_ns, MAX_HELD_BYTES);
    order->newest_of_last_round_ns = order->newest_ns;
}

void ordered_events_finish(struct ordered_events *order)
{
    deliver_until(order, UINT64_MAX, 0);
    vector_free(&order->held);
}

// The collector's observers.
#include "collect/internal.h"

void collector_add_observer(struct collector *collector, struct collector_observer observer)
{
    vector_push(&collector->observers, observer);
}

struct process_table *collector_processes(struct collector *collector)
{
    return &collector->processes;
}

u64 collector_now_ns(const struct collector *collector)
{
    return collector->now_ns;
}

bool collector_offer_mapping(struct collector *collector, struct process *process,
                             const struct mapping_event *mapping, bool was_announced)
{
    for (size_t i = 0; i < collector->observers.count; i++) {
        const struct collector_observer *observer = &collector->observers.items[i];
        if (observer->on_mapping &&
            observer->on_mapping(observer->context, process, mapping, was_announced))
            return true;
    }
    return false;
}

bool collector_wants_data_mapping(const struct collector *collector, const char *path)
{
    for (size_t i = 0; i < collector->observers.count; i++) {
        const struct collector_observer *observer = &collector->observers.items[i];
        if (observer->wants_data_mapping && observer->wants_data_mapping(path))
            return true;
    }
    return false;
}

void collector_missed_mappings(struct collector *collector, u32 pid)
{
    struct process *process = pid ? process_table_live(&collector->processes, pid) : NULL;
    if (process || !pid)
        collector_notify(collector, on_missed_mappings, process);
}

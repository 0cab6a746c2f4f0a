#include "annotate/markers/reader.h"

#include "annotate/markers/files.h"
#include "annotate/markers/parse.h"
#include "annotate/markers/search.h"
#include "base/alloc.h"
#include "collect/collector_observers.h"

struct marker_reader {
    struct collector *collector;
    bool has_polled; // Since the last sweep.
};

static bool is_marker_path(const char *path)
{
    u32 pid, tid;
    return marker_path_parse(path, &pid, &tid);
}

static bool on_mapping(void *context, struct process *process, const struct mapping_event *mapping,
                       bool was_announced)
{
    struct marker_reader *reader = context;
    if (!is_marker_path(mapping->path))
        return false;
    if (was_announced)
        marker_search_announced(collector_processes(reader->collector), process, mapping);
    return true;
}

static void on_missed_mappings(void *context, struct process *process)
{
    struct marker_reader *reader = context;
    if (process) {
        marker_search_now(collector_processes(reader->collector), process);
    } else {
        marker_search_poll(collector_processes(reader->collector));
        reader->has_polled = true;
    }
}

static void on_sweep(void *context, u64 ended_before_ns, bool finished)
{
    struct marker_reader *reader = context;
    struct process_table *table = collector_processes(reader->collector);
    u64 lost = 0;
    for (struct map_entry entry = { 0 }; map_next(&table->by_pid, &entry);) {
        for (struct process *at = *(struct process **)entry.value; at; at = at->earlier) {
            if (reader->has_polled && !process_is_left_out(at) && !at->is_prelude)
                marker_search_by_name(table, at, finished);
            bool is_last_chance = finished || (at->end_ns && at->end_ns < ended_before_ns);
            lost += marker_files_read(table, at, is_last_chance);
        }
    }
    reader->has_polled = false;
    collector_lost(reader->collector, (struct losses){ .zones = lost });
}

void marker_reader_start(struct collector *collector)
{
    struct marker_reader *reader = alloc_new(struct marker_reader);
    reader->collector = collector;
    struct collector_observer observer = {
        .context = reader,
        .on_mapping = on_mapping,
        .wants_data_mapping = is_marker_path,
        .on_missed_mappings = on_missed_mappings,
        .on_sweep = on_sweep,
        .close = free,
    };
    collector_add_observer(collector, observer);
}

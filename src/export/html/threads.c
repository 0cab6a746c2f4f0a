// The threads and processes of the viewer's page.
#include "base/scope.h"
#include "export/html/page.h"

// For each process, the row of the first program that it ran. The caller frees them.
static process_id *find_first_programs(const struct recording *recording)
{
    const struct process_row *rows = recording->processes.items;
    scoped(map_free) struct map ends = map_of(u64[2], process_id);
    for (process_id id = 1; id < recording->processes.count; id++) {
        if (rows[id].start_ns < rows[id].end_ns)
            *(process_id *)map_insert(&ends, (u64[]){ rows[id].pid, rows[id].end_ns }, NULL) = id;
    }
    process_id *firsts = alloc_zeroed(recording->processes.count, sizeof(*firsts));
    for (process_id id = 1; id < recording->processes.count; id++) {
        process_id first = id;
        for (const process_id *earlier;
             !firsts[first] &&
             (earlier = map_find(&ends, (u64[]){ rows[first].pid, rows[first].start_ns }));)
            first = *earlier;
        firsts[id] = firsts[first] ?: first;
    }
    return firsts;
}

static void write_processes(struct json *json, const struct profile *profile,
                            const u32_vector *threads, bool *is_shown)
{
    const struct recording *recording = profile->recording;
    scoped(memory_free) process_id *firsts = find_first_programs(recording);
    json_key(json, "processes");
    json_begin_array(json);
    for (size_t i = 0; i < threads->count; i++) {
        process_id id = recording->threads.items[threads->items[i]].process;
        if (is_shown[id])
            continue;
        is_shown[id] = true;
        const struct process_row *process = &recording->processes.items[id];
        json_begin_object(json);
        json_put_uint(json, "id", id);
        json_put_uint(json, "first", firsts[id]);
        json_put_uint(json, "pid", process->pid);
        html_put_name(json, "name", profile_process_name(profile, id));
        html_put_name(json, "command", tables_text(profile->tables, process->command));
        json_end_object(json);
    }
    json_end_array(json);
}

void html_write_threads(struct json *json, const struct profile *profile, const u32_vector *threads,
                        bool *is_shown)
{
    json_key(json, "threads");
    json_begin_array(json);
    for (size_t i = 0; i < threads->count; i++) {
        const struct thread_row *thread = &profile->recording->threads.items[threads->items[i]];
        json_begin_object(json);
        html_put_name(json, "name", tables_text(profile->tables, thread->name));
        json_put_uint(json, "id", threads->items[i]);
        json_put_uint(json, "tid", thread->tid);
        json_put_uint(json, "process", thread->process);
        json_put_uint(json, "from", thread->start_ns);
        json_put_uint(json, "to", thread->end_ns);
        json_end_object(json);
    }
    json_end_array(json);
    write_processes(json, profile, threads, is_shown);
}

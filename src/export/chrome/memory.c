#include "export/chrome/memory.h"

static void begin_event(struct json *json, const char *name, const char *phase, u32 pid,
                        u64 time_ns)
{
    json_begin_object(json);
    json_put_text(json, "name", name);
    json_put_text(json, "cat", "memory");
    json_put_text(json, "ph", phase);
    json_put_uint(json, "pid", pid);
    json_put_uint(json, "ts", time_ns / NS_PER_US);
}

static void write_counter(struct json *json, const char *name, u32 pid,
                          const struct counter_series *series)
{
    for (size_t i = 0; i < series->values.count; i++) {
        begin_event(json, name, "C", pid, series->values.items[i].time_ns);
        json_key(json, "args");
        json_begin_object(json);
        json_put_uint(json, "bytes", (u64)series->values.items[i].value);
        json_end_object(json);
        json_end_object(json);
    }
}

void chrometrace_write_memory(struct json *json, const struct tracks *tracks,
                              const struct memory_tracks *memory)
{
    struct counter_series series = { 0 };
    for (size_t i = 0; i < tracks->list.count; i++) {
        const struct track *track = &tracks->list.items[i];
        if (!track->starts_process)
            continue;
        for (enum memory_counter counter = 0; counter < MEMORY_COUNTER_COUNT; counter++) {
            if (memory_counter_read(memory, track->process, counter, &series))
                write_counter(json, memory_counter_name(counter), track->pid.unique, &series);
        }
        if (!memory->by_process[track->process].rss.was_oom_killed)
            continue;
        begin_event(json, OOM_KILL_TITLE, "i", track->pid.unique,
                    tracks->profile->recording->processes.items[track->process].end_ns);
        json_put_text(json, "s", "p");
        json_end_object(json);
    }
    vector_free(&series.values);
}

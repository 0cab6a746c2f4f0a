#include "engine/perf_event/spawners.h"

#include "base/scope.h"
#include "engine/perf_event/ring.h"

struct spawner {
    u64 exits; // Of any thread, when it last started one.
    int fd;
    bool was_tried;
};

struct spawners spawners_new(void)
{
    return (struct spawners){ .by_tid = map_of(u32, struct spawner) };
}

void spawners_free(struct spawners *spawners)
{
    for (struct map_entry entry = { 0 }; map_next(&spawners->by_tid, &entry);)
        fd_close(&((struct spawner *)entry.value)->fd);
    map_free(&spawners->by_tid);
}

// One that only fills a pool is left alone, so that switches within the pool stay cheap.
void spawners_note_fork(struct spawners *spawners, u32 parent_tid)
{
    bool is_first;
    struct spawner *spawner = map_insert(&spawners->by_tid, &parent_tid, &is_first);
    if (is_first)
        *spawner = (struct spawner){ .exits = spawners->exits, .fd = -1 };
    if (spawner->was_tried || spawner->exits == spawners->exits || !parent_tid)
        return;
    struct perf_event_attr attributes = perf_dummy_attributes();
    attributes.disabled = 1;
    spawner->fd = perf_event_open(&attributes, (int)parent_tid, (u32)-1, 0);
    spawner->was_tried = true;
}

void spawners_note_exit(struct spawners *spawners, u32 tid)
{
    spawners->exits++;
    struct spawner *spawner = map_find(&spawners->by_tid, &tid);
    if (!spawner)
        return;
    fd_close(&spawner->fd);
    map_remove(&spawners->by_tid, &tid);
}

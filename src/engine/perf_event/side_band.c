#include "engine/perf_event/side_band.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/scope.h"
#include "collect/collector_events.h"
#include "engine/perf_event/record.h"
#include "target/proc/procfs.h"

enum { ATTACH_ROUND_LIMIT = 16, DATA_RING_BYTES = 128 << 10, DATA_WAKE_SHARE = 4 };

struct timed_record {
    u64 time_ns;
    size_t offset;
};

// A file is best opened at once, while its process lives and it is still there, so each record
// wakes the reader.
struct error *side_band_open(struct side_band *band, size_t ring_bytes, int epoll_fd)
{
    *band = (struct side_band){ .epoll_fd = epoll_fd, .spawners = spawners_new() };
    return perf_rings_open(&band->rings, ring_bytes, 0, epoll_fd);
}

void side_band_close(struct side_band *band)
{
    perf_rings_close(&band->rings);
    perf_rings_close(&band->data_rings);
    spawners_free(&band->spawners);
    cpu_hotplug_free(&band->cpu_hotplug);
    vector_free(&band->online);
    vector_free(&band->order);
    buffer_free(&band->records);
    buffer_free(&band->spare);
}

static struct error *open_events(struct side_band *band, int pid, unsigned long flags)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
    };
    struct error *err = perf_rings_add(&band->rings, attributes, pid, flags);
    if (!err && band->listener.on_subscribe)
        err = band->listener.on_subscribe(band->listener.context, pid, flags);
    attributes.mmap = attributes.comm = attributes.comm_exec = attributes.task = 0;
    attributes.mmap_data = 1;
    if (!err && band->data_rings.rings.count) {
        struct error *refusal = perf_rings_add(&band->data_rings, attributes, pid, flags);
        if (refusal) // Descriptors are short, and samples need them more.
            perf_rings_close(&band->data_rings);
        error_free(refusal);
    }
    return err;
}

static void tell_listener(const struct side_band *band, u32 pid, u64 time_ns)
{
    if (band->listener.on_news && pid)
        band->listener.on_news(band->listener.context, pid, time_ns);
}

struct error *side_band_follow(struct side_band *band, u32 tid)
{
    return open_events(band, (int)tid, 0);
}

// A thread may start another before we have subscribed to it, so this goes on until a round finds
// no new one. If new ones never stop coming, by then they come from threads that we follow.
static struct error *follow_family(struct side_band *band, u32 pid, u32_vector *pids,
                                   void (*on_process)(void *context, u32 pid), void *context)
{
    scoped(map_free) struct map followed = map_of(u32, u8);
    scoped(vector_release) u32_vector tids = { 0 };
    for (size_t round = 0, known = SIZE_MAX; round < ATTACH_ROUND_LIMIT && known != followed.count;
         round++) {
        known = followed.count;
        pids->count = tids.count = 0;
        procfs_family(pid, pids);
        for (size_t i = 0; i < pids->count; i++) {
            if (on_process)
                on_process(context, pids->items[i]);
            procfs_threads(pids->items[i], &tids);
        }
        for (size_t i = 0; i < tids.count; i++) {
            bool added;
            map_insert(&followed, &tids.items[i], &added);
            struct error *err = added ? side_band_follow(band, tids.items[i]) : NULL;
            // A descendant may be beyond our privileges, as one that is set-uid is.
            if (err && err->code == EACCES && followed.count > 1)
                error_free(err);
            else if (err)
                return err;
        }
    }
    return NULL;
}

static struct error *follow_cgroup(struct side_band *band, const char *folder, u32_vector *pids)
{
    scoped(fd_close) int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno("cannot open the cgroup %s", folder);
    struct error *err = open_events(band, fd, PERF_FLAG_PID_CGROUP);
    if (err && err->code == ENOENT)
        err = error_hint(
            err,
            "It lacks the perf_event controller. That must not be mounted as cgroup v1, and only "
            "reaches a cgroup once some controller is enabled in cgroup.subtree_control.");
    procfs_cgroup_processes(folder, pids);
    return err;
}

struct error *side_band_subscribe(struct side_band *band, const struct target *target,
                                  struct collector *collector,
                                  void (*on_process)(void *context, u32 pid), void *context)
{
    scoped(vector_release) u32_vector running = { 0 };
    // This late, so that it takes only the locked memory that all other rings have left.
    struct error *err =
        perf_rings_open(&band->data_rings, DATA_RING_BYTES, DATA_WAKE_SHARE, band->epoll_fd);
    if (err)
        perf_rings_close(&band->data_rings);
    error_free(take(err));
    band->may_search = target->kind != TARGET_SYSTEM;
    side_band_watch_cpus(band, target);

    switch (target->kind) {
    case TARGET_COMMAND:
        if (on_process)
            on_process(context, target->pid);
        collector_expect(collector, target->pid);
        return side_band_follow(band, target->pid);
    case TARGET_PROCESS:
        err = follow_family(band, target->pid, &running, on_process, context);
        break;
    case TARGET_CGROUP:
        err = follow_cgroup(band, target->cgroup, &running);
        break;
    case TARGET_SYSTEM:
        err = open_events(band, -1, 0);
        procfs_processes(&running);
        break;
    }
    for (size_t i = 0; !err && i < running.count; i++) {
        if (on_process)
            on_process(context, running.items[i]);
        collector_adopt(collector, running.items[i], 0);
        if (band->may_search)
            collector_missed_mappings(collector, running.items[i]);
        tell_listener(band, running.items[i], clock_now_ns());
    }
    return err;
}

static int compare_records(const void *a, const void *b)
{
    const struct timed_record *left = a;
    const struct timed_record *right = b;
    int order = compare_u64(left->time_ns, right->time_ns);
    return order ? order : compare_u64(left->offset, right->offset);
}

// Each record ends in its time.
static void sort_records(struct side_band *band)
{
    band->order.count = 0;
    for (size_t offset = 0; offset < band->records.count;) {
        const struct perf_event_header *header = (void *)(band->records.items + offset);
        size_t end = offset + header->size;
        struct cursor tail = cursor_at(buffer_bytes(&band->records), end - sizeof(u64));
        vector_push(&band->order, (struct timed_record){ cursor_u64(&tail), offset });
        offset = end;
    }
    vector_sort(&band->order, compare_records);
}

// Keeps only the mappings that the collector wants, as if they were of code. False if any may be
// lost.
static bool take_data_mappings(struct side_band *band, const struct collector *collector,
                               struct perf_ring *ring)
{
    size_t size = perf_ring_filled(ring);
    bool is_whole = true;
    band->spare.count = 0;
    perf_ring_peek(ring, 0, size, &band->spare);
    perf_ring_drop(ring, size);
    for (size_t offset = 0; offset < size;) {
        const struct perf_event_header *header = (void *)(band->spare.items + offset);
        struct bytes body = { (const u8 *)(header + 1), header->size - sizeof(*header) };
        offset += header->size;
        is_whole &= header->type != PERF_RECORD_LOST;
        struct perf_event_header as_code = *header;
        as_code.misc &= ~PERF_RECORD_MISC_MMAP_DATA;
        struct mapping_event mapping;
        if (as_code.misc != header->misc &&
            perf_record_mapping(header->type, as_code.misc, body, &mapping) &&
            collector_wants_data_mapping(collector, mapping.path)) {
            buffer_add(&band->records, &as_code, sizeof(as_code));
            buffer_add(&band->records, body.data, body.size);
        }
    }
    return is_whole;
}

static void note_task(struct side_band *band, u32 type, struct bytes body)
{
    struct cursor in = cursor_at(body, 2 * sizeof(u32));
    u32 tid = cursor_u32(&in);
    u32 parent_tid = cursor_u32(&in);
    if (type == PERF_RECORD_FORK)
        spawners_note_fork(&band->spawners, parent_tid);
    else if (type == PERF_RECORD_EXIT)
        spawners_note_exit(&band->spawners, tid);
}

// A record that is later than the start of the drain waits for the next one: its cause may have
// been written to a ring after that ring was read.
u64 side_band_drain(struct side_band *band, struct collector *collector)
{
    u64 now_ns = clock_now_ns();
    side_band_check_cpus(band, collector, now_ns);
    for (size_t i = 0; i < band->rings.rings.count; i++) {
        struct perf_ring *ring = &band->rings.rings.items[i];
        size_t size = perf_ring_filled(ring);
        perf_ring_peek(ring, 0, size, &band->records);
        perf_ring_drop(ring, size);
    }
    bool sees_all_data = band->data_rings.rings.count;
    for (size_t i = 0; i < band->data_rings.rings.count; i++)
        sees_all_data &= take_data_mappings(band, collector, &band->data_rings.rings.items[i]);
    sort_records(band);

    struct buffer later = band->spare;
    later.count = 0;
    for (size_t i = 0; i < band->order.count; i++) {
        struct timed_record record = band->order.items[i];
        const struct perf_event_header *header = (void *)(band->records.items + record.offset);
        struct bytes body = { (const u8 *)(header + 1), header->size - sizeof(*header) };
        if (record.time_ns > now_ns) {
            buffer_add(&later, header, header->size);
            continue;
        }
        perf_record_apply(collector, header->type, header->misc, body, record.time_ns);
        if (band->sample_rings && !band->has_cpu_events)
            note_task(band, header->type, body);
        struct cursor in = cursor_over(body); // All but a loss begin with the pid.
        if (header->type != PERF_RECORD_LOST)
            tell_listener(band, cursor_u32(&in), record.time_ns);
    }
    band->spare = band->records;
    band->records = later;
    if (!sees_all_data && band->may_search)
        collector_missed_mappings(collector, 0);
    return now_ns;
}

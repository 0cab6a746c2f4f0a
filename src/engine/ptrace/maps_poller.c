#include "engine/ptrace/maps_poller.h"

#include <string.h>

#include "base/clock.h"
#include "base/scope.h"
#include "base/text.h"
#include "collect/process/text_copy.h"
#include "target/proc/maps_digest.h"
#include "target/proc/procfs.h"

// Maps that take longer than this to read get only a share of our time. That share of a while may
// be used at once, since a program loads its libraries in a burst.
#define SLOW_READ_NS NS_PER_MS
#define SLOW_READ_WHILE_NS (2 * NS_PER_S)
enum { SLOW_READ_SHARE = 10 };

typedef vector(struct mapping_event) mapping_events;

struct maps_poller maps_poller_new(u32 pid)
{
    return (struct maps_poller){ .process = process_new(pid, clock_now_ns()) };
}

void maps_poller_free(struct maps_poller *poller)
{
    poller->process->end_ns = clock_now_ns();
    process_free(poller->process);
    vector_free(&poller->ranges);
}

static void mapping_events_free(mapping_events *events)
{
    for (size_t i = 0; i < events->count; i++)
        free((char *)events->items[i].path);
    vector_free(events);
}

static void keep_mapping(void *events, struct mapping_event *mapping)
{
    mapping->path = text_copy(mapping->path);
    vector_push((mapping_events *)events, *mapping);
}

static int compare_starts(const void *a, const void *b)
{
    return compare_u64(((const struct mapping_event *)a)->start,
                       ((const struct mapping_event *)b)->start);
}

static bool is_among(const struct mapping_event *one, const struct mapping_event *all, size_t count)
{
    const struct mapping_event *other =
        count ? bsearch(one, all, count, sizeof(*one), compare_starts) : NULL;
    return other && other->size == one->size && other->file_offset == one->file_offset &&
           other->inode == one->inode && other->device == one->device;
}

static void examine_program(struct maps_poller *poller, struct elf_file *elf)
{
    static const char *const signs[] = { "ptrace", "__asan_init", "liblsan.so.0" };

    struct bytes names = elf_file_section(elf, ".dynstr").data;
    for (size_t i = 0; i < array_count(signs) && names.size; i++)
        poller->uses_ptrace |= !!memmem(names.data, names.size, signs[i], strlen(signs[i]) + 1);
}

static void add_mapping(struct maps_poller *poller, const struct code_look *look,
                        struct mapping_event mapping)
{
    struct process *process = poller->process;
    mapping.time_ns = look->time_ns;
    mapping.pid = process->pid;
    mapping.tid = look->tid;
    struct module *module = modules_acquire(look->modules, &mapping, process->root);
    if (module && module->is_program)
        examine_program(poller, module->elf);
    const char *name = text_base_name(mapping.path);
    poller->uses_ptrace |=
        strstr(name, "asan.so") || strstr(name, "asan-") || strstr(name, "lsan.so");
    text_copy_map(look->modules, process, &mapping, module);
    if (look->queue)
        event_queue_push(look->queue, (struct queued_event){ .kind = QUEUED_MAPPING,
                                                             .text = text_copy(mapping.path),
                                                             .mapping = mapping });
}

// The collector takes the first file of a process for its executable, as the kernel would have it.
static void begin(struct maps_poller *poller, const struct code_look *look,
                  const mapping_events *now)
{
    struct root *before = poller->process->root;
    poller->process->root = root_of_process(look->tid, before);
    root_release(before);
    scoped(memory_free) char *exe = procfs_exe(look->tid);
    for (size_t i = 0; exe && i < now->count; i++) {
        scoped(memory_free) char *path = procfs_plain_path(now->items[i].path);
        if (text_equal(path, exe) || (!i && now->items[i].may_be_copy)) {
            add_mapping(poller, look, now->items[i]);
            return;
        }
    }
}

static bool has_lost_file(const struct maps_poller *poller, const mapping_events *now)
{
    for (size_t i = 0; i < poller->ranges.count; i++) {
        const struct mapping_event *old = &poller->ranges.items[i];
        if (old->inode && !is_among(old, now->items, now->count))
            return true;
    }
    return false;
}

// True if any is new.
static bool take_ranges(struct maps_poller *poller, const struct code_look *look,
                        const mapping_events *now)
{
    if (!poller->ranges.count)
        begin(poller, look, now);
    bool added = false;
    for (size_t i = 0; i < now->count; i++) {
        if (is_among(&now->items[i], poller->ranges.items, poller->ranges.count))
            continue;
        add_mapping(poller, look, now->items[i]);
        added = true;
    }
    address_space_forget(&poller->process->space, UINT64_MAX);
    vector_resize(&poller->ranges, now->count);
    for (size_t i = 0; i < now->count; i++) {
        poller->ranges.items[i] = now->items[i];
        poller->ranges.items[i].path = NULL;
    }
    return added;
}

void maps_poller_charge(struct maps_poller *poller, u64 time_ns, u64 cost_ns)
{
    u64 earliest_ns = time_ns - min_u64(time_ns, SLOW_READ_WHILE_NS);
    if (cost_ns > SLOW_READ_NS)
        poller->next_read_ns =
            max_u64(poller->next_read_ns, earliest_ns) + SLOW_READ_SHARE * cost_ns;
}

enum code_change maps_poller_update(struct maps_poller *poller, const struct code_look *look)
{
    u64 digest = maps_digest(look->tid);
    if (digest ? digest == poller->digest : look->time_ns < poller->next_read_ns)
        return CODE_SAME;

    u64 start_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    scoped(mapping_events_free) mapping_events now = { 0 };
    procfs_each_code_mapping(look->tid, keep_mapping, &now);
    if (!now.count)
        return CODE_UNREADABLE;
    u64 cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_cpu_ns;

    bool removed = has_lost_file(poller, &now);
    if (removed && look->is_late)
        return CODE_REMOVED;
    maps_poller_charge(poller, look->time_ns, cost_ns);
    // The digest stands for these maps only if nothing changed while they were read.
    poller->digest = digest && digest == maps_digest(look->tid) ? digest : 0;
    bool added = take_ranges(poller, look, &now);
    return removed ? CODE_REMOVED : added ? CODE_ADDED : CODE_SAME;
}

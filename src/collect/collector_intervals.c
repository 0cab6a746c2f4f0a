// How the collector moves on to a new recording, and what it lets go of so that it can run for
// good.
#include <errno.h>
#include <signal.h>

#include "base/alloc.h"
#include "base/scope.h"
#include "collect/internal.h"
#include "target/proc/procfs.h"

enum {
    UNLOCKED_ROUNDS = 32,
    MAPPINGS_GROWTH_PER_CHECK = 8,
};

// The queue holds ids of this recording, so it must be empty at the end. It fills again whenever
// the symbolizer lets go of the lock, though less with each round. Should that not end, a last
// round keeps the lock, and so holds up the drains.
static void name_all(struct collector *collector)
{
    struct symbolizer *symbolizer = &collector->symbolizer;
    for (u32 round = 0; round < UNLOCKED_ROUNDS && symbolizer->queue.samples.count; round++)
        symbolizer_run(symbolizer);
    pthread_mutex_t decoy = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&decoy);
    symbolizer->lock = &decoy;
    symbolizer_run(symbolizer);
    symbolizer->lock = &collector->lock;
    pthread_mutex_unlock(&decoy);
}

struct error *collector_end_interval(struct collector *collector, u64 *end_ns)
{
    name_all(collector);
    collector_sweep(collector, collector->now_ns, true);
    u64 duration_ns = max_u64(process_table_time(&collector->processes, collector->now_ns),
                              writer_samples_end_ns(collector->writer));
    duration_ns = max_u64(duration_ns, NS_PER_US); // The next one must have a start of its own.
    *end_ns = collector->processes.start_ns + duration_ns;
    struct losses losses = losses_since(collector->losses, collector->earlier_losses);
    collector->earlier_losses = collector->losses;
    return writer_flush(collector->writer, duration_ns, losses, true);
}

static void forget_process_rows(struct process *process)
{
    process->id = 0;
    process->row_is_current = false;
    slots_forget_rows(&process->slots);
    for (struct map_entry entry = { 0 }; map_next(&process->threads, &entry);) {
        struct thread *thread = entry.value;
        thread->id = 0;
        thread->row_is_current = false;
        slots_forget_rows(&thread->slots);
    }
}

void collector_begin_interval(struct collector *collector, int fd, const struct session *session)
{
    writer_restart(collector->writer, fd, session);
    collector_notify(collector, on_interval);
    collector->processes.start_ns = session->start_monotonic_ns;
    for (struct map_entry entry = { 0 }; map_next(&collector->processes.by_pid, &entry);) {
        for (struct process *at = *(struct process **)entry.value; at; at = at->earlier)
            forget_process_rows(at);
    }
    for (size_t i = 0; i < collector->modules.all.count; i++)
        slots_forget_rows(&collector->modules.all.items[i]->slots);
    symbolizer_forget_rows(&collector->symbolizer, &collector->modules);
}

// Their exits were among the events that the kernel had to drop.
static void end_missing_threads(struct collector *collector, struct process *process)
{
    for (struct map_entry entry = { 0 }; map_next(&process->threads, &entry);) {
        struct thread *thread = entry.value;
        if (!thread->end_ns && process->live_threads > 1 &&
            tgkill((pid_t)process->pid, (pid_t)thread->tid, 0) < 0 && errno == ESRCH)
            process_end_thread(process, thread, collector->now_ns);
    }
}

struct mapping_check {
    const struct address_space *space;
    bool *is_mapped; // For each current mapping.
    size_t next;
    bool has_any;
};

// Both lists are in order of address.
static void mark_mapped(void *context, struct mapping_event *real)
{
    struct mapping_check *check = context;
    const mapping_vector *known = &check->space->current;
    check->has_any = true;
    while (check->next < known->count && known->items[check->next].end <= real->start)
        check->next++;
    for (size_t i = check->next;
         i < known->count && known->items[i].start < real->start + real->size; i++)
        check->is_mapped[i] = true;
}

// The kernel announces no munmap, so a program that loads and unloads ever new code would have us
// hold all of it, deleted files included.
static void drop_unmapped_code(struct collector *collector, struct process *process)
{
    size_t count = process->space.current.count;
    if (count < process->checked_mapping_count + MAPPINGS_GROWTH_PER_CHECK)
        return;
    scoped(memory_free) bool *is_mapped = alloc_zeroed(count, sizeof(bool));
    struct mapping_check check = { .space = &process->space, .is_mapped = is_mapped };
    procfs_each_code_mapping(process->pid, mark_mapped, &check);
    if (check.has_any && address_space_keep(&process->space, is_mapped, collector->now_ns))
        collector_make_due(collector, process);
    process->checked_mapping_count = process->space.current.count;
}

void collector_clean(struct collector *collector, bool forget_managed_code)
{
    bool has_lost_events = collector->losses.events != collector->cleaned_lost_events;
    collector->cleaned_lost_events = collector->losses.events;
    for (struct map_entry entry = { 0 }; map_next(&collector->processes.by_pid, &entry);) {
        struct process *process = *(struct process **)entry.value;
        if (process->end_ns)
            continue;
        if (has_lost_events)
            end_missing_threads(collector, process);
        drop_unmapped_code(collector, process);
        for (u32 i = 0; forget_managed_code && i < runtime_set_configs(process->runtimes)->count;
             i++) {
            struct runtime *runtime = process->runtimes->items[i];
            if (runtime->ops->forget_unused_code)
                runtime->ops->forget_unused_code(runtime);
        }
    }
}

void collector_drop_file_pages(struct collector *collector, bool copies_too)
{
    for (size_t i = 0; i < collector->modules.all.count; i++) {
        const struct module *module = collector->modules.all.items[i];
        if (!module->elf || (module->elf->lazy && !copies_too))
            continue;
        elf_file_drop_pages(module->elf);
        symbols_drop_pages(module->symbols);
    }
}

struct collector_census collector_census(const struct collector *collector)
{
    struct collector_census census = { .files = collector->modules.all.count };
    for (struct map_entry entry = { 0 }; map_next(&collector->processes.by_pid, &entry);) {
        for (const struct process *at = *(struct process **)entry.value; at; at = at->earlier) {
            census.processes++;
            census.threads += at->threads.count;
        }
    }
    return census;
}

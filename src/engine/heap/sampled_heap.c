#include "engine/heap/sampled_heap.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "collect/collector_observers.h"
#include "target/proc/procfs.h"

#define ORPHAN_AGE_NS (5 * NS_PER_S)
#define EMBEDDED_EXIT_NS (2 * NS_PER_S)
#define SIZE_LIMIT (UINT64_C(1) << 48)
#define WEIGHT_LIMIT (UINT64_C(1) << 56)
#define LOSS_LIMIT (UINT64_C(1) << 32) // In one round.

#define REFUSED_NOTE                                                                             \
    "some allocations have no stack, since their process may not be read. That takes the right " \
    "to trace it, or root."
#define LATE_NOTE "some allocations have no stack, since the recorder was stopped or far behind"
#define SANDBOX_NOTE                                                                             \
    "a process set up a seccomp filter, and its allocations were not sampled from then on. The " \
    "blocks that it held count as lost frees."

static void write_change(void *context, enum heap_op op, u64 block, u64 value)
{
    struct sampled_heap *heap = context;
    struct process_table *table = collector_processes(heap->session->collector);
    writer_heap_change(table->writer, (struct heap_change){
                                          .time_ns = process_table_time(table, heap->time_ns),
                                          .process = process_table_process_id(table, heap->process),
                                          .op = op,
                                          .block = block,
                                          .value = value,
                                      });
}

static void write_loss(struct sampled_heap *heap, enum heap_op op, u64 count)
{
    if (count)
        write_change(heap, op, 0, count);
}

struct sampled_heap *sampled_heap_new(struct heap_session *session, struct process *process,
                                      struct heap_channel *channel, const struct heap_hello *hello)
{
    struct sampled_heap *heap = alloc_new(struct sampled_heap);
    *heap = (struct sampled_heap){
        .session = session,
        .process = process,
        .hello = *hello,
        .ring = { channel },
        .blocks = heap_blocks_new(write_change, heap),
        .time_ns = process->start_ns,
    };
    return heap;
}

void sampled_heap_free(struct sampled_heap *heap)
{
    __atomic_store_n(&heap->ring.channel->is_closed, true, __ATOMIC_RELEASE);
    stack_server_free(heap->server);
    heap_blocks_free(&heap->blocks);
    vector_free(&heap->unannounced_tids);
    munmap(heap->ring.channel, sizeof(*heap->ring.channel));
    free(heap);
}

// The thread's id is as the process sees it, and is taken only if we know that thread.
static struct taken_sample *sample_without_stack(struct sampled_heap *heap, u32 inner_tid)
{
    const struct process *process = heap->process;
    bool is_known = heap->hello.pid == process->pid && map_find(&process->threads, &inner_tid);
    struct taken_sample *sample = taken_sample_new();
    sample->raw = (struct raw_sample){ .pid = process->pid,
                                       .tid = is_known ? inner_tid : process->pid,
                                       .native_status = NATIVE_UNREADABLE,
                                       .lacks_managed = true };
    bool was_refused = heap->server && stack_server_was_refused(heap->server);
    collector_note(heap->session->collector, was_refused ? REFUSED_NOTE : LATE_NOTE);
    return sample;
}

static void adopt_thread(struct sampled_heap *heap, struct taken_sample *sample)
{
    u32 tid = sample->raw.tid;
    if (tid == heap->process->pid || map_find(&heap->process->threads, &tid))
        return;
    vector_push(&heap->unannounced_tids, tid);
    struct procfs_status status;
    if (procfs_status(tid, &status))
        memcpy(sample->comm, status.comm, sizeof(sample->comm) - 1);
}

// Its process ends only with its last thread.
static void end_adopted_threads(struct sampled_heap *heap)
{
    struct collector *collector = heap->session->collector;
    u32_vector *tids = &heap->unannounced_tids;
    for (size_t i = tids->count; i--;) {
        if (tgkill((pid_t)heap->process->pid, (pid_t)tids->items[i], 0) == 0 || errno != ESRCH)
            continue;
        collector_exit(collector, collector_now_ns(collector), heap->process->pid, tids->items[i]);
        tids->items[i] = tids->items[--tids->count];
    }
}

static u64 weigh(const struct heap_session *session, const struct heap_record *record)
{
    u64 weight = heap_block_weight(record->size, session->type.period);
    return min_u64(weight, WEIGHT_LIMIT >> record->halvings) << record->halvings;
}

static bool add_block(struct sampled_heap *heap, const struct heap_record *record, u64 block)
{
    if (!record->size || record->size > SIZE_LIMIT || record->halvings > HEAP_HALVING_LIMIT ||
        !collector_has_room(heap->session->collector))
        return false;
    return record->kind == HEAP_RECORD_MAP
               ? heap_blocks_map(&heap->blocks, record->where, record->size, block)
               : heap_blocks_allocate(&heap->blocks, record->where, block);
}

static void add_allocation(struct sampled_heap *heap, const struct heap_record *record)
{
    struct heap_session *session = heap->session;
    if (!add_block(heap, record, ++session->last_block)) {
        write_loss(heap, HEAP_LOST_ALLOCATIONS, 1);
        return;
    }
    struct taken_sample *sample =
        heap->server && record->ticket ? stack_server_claim(heap->server, record->ticket) : NULL;
    sample = sample ?: sample_without_stack(heap, record->tid);
    adopt_thread(heap, sample);
    if (sample->configs_stamp != runtime_set_configs(heap->process->runtimes)->stamp)
        managed_stack_clear(&sample->managed);

    struct native_walk walk;
    struct raw_sample raw = taken_sample_raw(sample, &walk);
    raw.time_ns = heap->time_ns;
    raw.type = &session->type;
    raw.weight = weigh(session, record);
    raw.block = session->last_block;
    raw.block_size = record->size;
    collector_add_allocation(session->collector, heap->process, &raw, heap->hello.code_start,
                             heap->hello.code_end);
    taken_sample_free(sample);
}

// A program that embeds the interpreter may go on without it.
static void note_shutdown(struct sampled_heap *heap)
{
    const char *program = heap->process->program ?: heap->process->exe;
    if (program && text_starts_with(text_base_name(program), "python"))
        write_change(heap, HEAP_SHUTDOWN, 0, 0);
    else
        heap->shutdown_ns = heap->time_ns;
}

static void settle_shutdown(struct sampled_heap *heap)
{
    u64 end_ns = heap->process->end_ns;
    if (!heap->shutdown_ns || !end_ns || end_ns > heap->shutdown_ns + EMBEDDED_EXIT_NS)
        return;
    heap->time_ns = heap->shutdown_ns;
    write_change(heap, HEAP_SHUTDOWN, 0, 0);
}

static void handle(struct sampled_heap *heap, const struct heap_record *record)
{
    switch (record->kind) {
    case HEAP_RECORD_ALLOCATE:
    case HEAP_RECORD_MAP:
        add_allocation(heap, record);
        break;
    case HEAP_RECORD_FREE:
        heap_blocks_release(&heap->blocks, record->where);
        break;
    case HEAP_RECORD_UNMAP:
        heap_blocks_unmap(&heap->blocks, record->where, record->size);
        break;
    case HEAP_RECORD_SHUTDOWN:
        note_shutdown(heap);
        break;
    case HEAP_RECORD_SANDBOX:
        collector_note(heap->session->collector, SANDBOX_NOTE);
        write_loss(heap, HEAP_LOST_FREES, heap_blocks_count(&heap->blocks));
        break;
    default:
        break;
    }
}

// How much one of the process's counters has grown.
static u64 take_growth(const u64 *counter, u64 *known)
{
    u64 growth = __atomic_load_n(counter, __ATOMIC_ACQUIRE) - *known;
    *known += growth;
    return min_u64(growth, LOSS_LIMIT);
}

// False if the rest must wait: for the collector to hear of the process's mappings, or for room.
static bool read_record(struct sampled_heap *heap, const struct heap_record *record, bool is_last)
{
    struct collector *collector = heap->session->collector;
    u64 time_ns = record->time_ns - (u64)heap->clock_offset_ns;
    bool is_early = time_ns > collector_now_ns(collector);
    bool is_impossible = is_early && time_ns > clock_now_ns();
    if (!is_last && ((is_early && !is_impossible) || !collector_has_room(collector)))
        return false;
    // Threads can be a little out of order, but a free must not come before its allocation.
    heap->time_ns = max_u64(heap->time_ns, is_impossible ? collector_now_ns(collector) : time_ns);
    handle(heap, record);
    return true;
}

void sampled_heap_read(struct sampled_heap *heap, bool is_last)
{
    struct heap_channel *channel = heap->ring.channel;
    if (is_last) {
        __atomic_store_n(&channel->is_closed, true, __ATOMIC_RELEASE);
        stack_server_stop(heap->server);
    }
    // Before the records, among which are all blocks that these are about.
    u64 lost_frees = take_growth(&channel->lost_frees, &heap->lost_frees);
    u64 lost_unmaps = take_growth(&channel->lost_unmaps, &heap->lost_unmaps);

    heap_ring_begin(&heap->ring);
    struct heap_record record;
    while (heap_ring_peek(&heap->ring, is_last, &record) && read_record(heap, &record, is_last))
        heap_ring_drop(&heap->ring);
    bool has_all = heap_ring_end(&heap->ring);

    if (lost_frees || heap->has_marked_slots) {
        heap_blocks_release_marked(&heap->blocks, channel->freed_slots);
        heap->has_marked_slots = !has_all;
    }
    write_loss(heap, HEAP_LOST_FREES, lost_frees + lost_unmaps);
    write_loss(heap, HEAP_LOST_ALLOCATIONS,
               take_growth(&channel->lost_allocations, &heap->lost_allocations));
    end_adopted_threads(heap);
    if (is_last)
        settle_shutdown(heap);
    u64 now_ns = collector_now_ns(heap->session->collector);
    if (has_all && heap->server)
        stack_server_expire(heap->server, now_ns - min_u64(now_ns, ORPHAN_AGE_NS));
}

void sampled_heap_abandon(struct sampled_heap *heap)
{
    struct heap_channel *channel = heap->ring.channel;
    u64 allocations = take_growth(&channel->lost_allocations, &heap->lost_allocations);
    u64 frees = take_growth(&channel->lost_frees, &heap->lost_frees) +
                take_growth(&channel->lost_unmaps, &heap->lost_unmaps);
    heap_ring_begin(&heap->ring);
    for (struct heap_record record; heap_ring_peek(&heap->ring, true, &record);) {
        allocations += record.kind == HEAP_RECORD_ALLOCATE || record.kind == HEAP_RECORD_MAP;
        frees += record.kind == HEAP_RECORD_FREE || record.kind == HEAP_RECORD_UNMAP;
        heap_ring_drop(&heap->ring);
    }
    write_loss(heap, HEAP_LOST_ALLOCATIONS, allocations);
    write_loss(heap, HEAP_LOST_FREES, frees);
}

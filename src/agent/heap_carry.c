#include "agent/heap_carry.h"

#include <sched.h>

#include "analysis/heap/held.h"
#include "base/scope.h"
#include "base/text.h"
#include "collect/collector_observers.h"
#include "recording/heap_reader.h"

// So that the drains are not held up.
enum { BLOCKS_PER_HOLD = 1024 };

struct carrier {
    const struct recording *recording;
    struct collector *collector;
    struct writer *writer;
    frame_id *frames; // The new ids by the old; 0 until copied.
    stack_id *stacks;
    u32_vector path;
};

static string_id copy_string(const struct carrier *carrier, string_id id)
{
    return writer_string(carrier->writer, tables_text(&carrier->recording->tables, id));
}

static function_id copy_function(const struct carrier *carrier, struct function_row row)
{
    struct module_row module = carrier->recording->tables.modules.items[row.module];
    if (row.module)
        row.module = writer_module(carrier->writer,
                                   (struct module_row){ copy_string(carrier, module.path),
                                                        copy_string(carrier, module.build_id) });
    string_id *texts[] = { &row.name,   &row.file,      &row.short_file,
                           &row.source, &row.signature, &row.language };
    for (size_t i = 0; i < array_count(texts); i++)
        *texts[i] = copy_string(carrier, *texts[i]);
    return writer_function(carrier->writer, row);
}

static frame_id copy_frame(struct carrier *carrier, frame_id id)
{
    if (!carrier->frames[id]) {
        const struct tables *tables = &carrier->recording->tables;
        struct frame_row row = tables->frames.items[id];
        row.function = copy_function(carrier, tables->functions.items[row.function]);
        row.file = copy_string(carrier, row.file);
        carrier->frames[id] = writer_frame(carrier->writer, row);
    }
    return carrier->frames[id];
}

static stack_id copy_stack(struct carrier *carrier, stack_id id)
{
    const struct stack_row *rows = carrier->recording->tables.stacks.items;
    for (; id && !carrier->stacks[id]; id = rows[id].parent)
        vector_push(&carrier->path, id);
    while (carrier->path.count) {
        id = carrier->path.items[--carrier->path.count];
        carrier->stacks[id] = writer_stack(carrier->writer, carrier->stacks[rows[id].parent],
                                           copy_frame(carrier, rows[id].frame));
    }
    return carrier->stacks[id];
}

// Only the thread that flushes forgets a process, so it stays while the lock is let go.
static struct process *find_process(const struct carrier *carrier, process_id id)
{
    const struct process_row *row = &carrier->recording->processes.items[id];
    const struct process_table *table = collector_processes(carrier->collector);
    struct process *process = process_table_find(table, row->pid, UINT64_MAX);
    while (process && process_table_identity(table, process) != row->identity)
        process = process->earlier;
    return process;
}

// The one that allocated the block, or if that has been forgotten, any.
static thread_id find_thread(const struct carrier *carrier, struct process *process, thread_id id)
{
    struct thread *thread = map_find(&process->threads, &carrier->recording->threads.items[id].tid)
                                ?: map_find(&process->threads, &process->pid);
    struct map_entry entry = { 0 };
    if (!thread && map_next(&process->threads, &entry))
        thread = entry.value;
    return thread
               ? process_table_thread_id(collector_processes(carrier->collector), process, thread)
               : 0;
}

static void carry_blocks(struct carrier *carrier, struct process *process,
                         const sample_vector *blocks)
{
    const struct recording *recording = carrier->recording;
    struct sample_type heap = sample_type_of_heap(
        recording->sample_types.items[recording->heap_types[HEAP_ALLOCATED]].period);
    sample_type_id type = writer_sample_type(carrier->writer, &heap);
    for (size_t i = 0; i < blocks->count; i++) {
        struct sample block = blocks->items[i];
        block.block_age_ns +=
            recording->duration_ns - min_u64(recording->duration_ns, block.time_ns);
        block.block_age_ns = max_u64(block.block_age_ns, NS_PER_US);
        block.time_ns = 0;
        block.type = type;
        block.task = 0;
        block.thread = find_thread(carrier, process, block.thread);
        block.stack = copy_stack(carrier, block.stack);
        if (block.thread)
            writer_sample(carrier->writer, &block);
        if ((i + 1) % BLOCKS_PER_HOLD == 0) {
            collector_unlock(carrier->collector);
            sched_yield();
            collector_lock(carrier->collector);
        }
    }
}

// By process id. A block that a lost free has left behind must go on being doubted.
static u64 *count_lost_frees(const struct recording *recording)
{
    u64 *counts = alloc_zeroed(recording->processes.count, sizeof(u64));
    scoped(heap_reader_free) struct heap_reader in = { .recording = recording };
    for (struct heap_change change; heap_reader_next(&in, &change);)
        counts[change.process] += change.op == HEAP_LOST_FREES ? change.value : 0;
    return counts;
}

static void carry_process(struct carrier *carrier, process_id id, const sample_vector *blocks,
                          u64 lost_frees)
{
    collector_lock(carrier->collector);
    struct process_table *table = collector_processes(carrier->collector);
    struct process *process = find_process(carrier, id);
    carrier->writer = table->writer;
    if (process)
        carry_blocks(carrier, process, blocks);
    if (process && lost_frees)
        writer_heap_change(carrier->writer, (struct heap_change){
                                                .process = process_table_process_id(table, process),
                                                .op = HEAP_LOST_FREES,
                                                .value = lost_frees });
    collector_unlock(carrier->collector);
}

struct error *heap_carry_over(const struct interval *finished)
{
    scoped(memory_free) char *path = text_format("/proc/self/fd/%d", finished->fd);
    scoped(recording_release) struct recording *recording = NULL;
    struct error *err = recording_open((const char *[]){ path }, 1, &recording);
    if (err)
        return err;
    scoped(heap_replay_free) struct heap_replay replay;
    heap_replay_init(&replay, recording, (struct heap_scope){ 0 }, (struct heap_observer){ 0 });
    heap_replay_advance(&replay);

    scoped(memory_free) u64 *lost_frees = count_lost_frees(recording);
    scoped(memory_free) frame_id *frames =
        alloc_zeroed(recording->tables.frames.count, sizeof(u32));
    scoped(memory_free) stack_id *stacks =
        alloc_zeroed(recording->tables.stacks.count, sizeof(u32));
    struct carrier carrier = { recording, finished->collector, .frames = frames, .stacks = stacks };
    scoped(vector_release) sample_vector blocks = { 0 };
    for (process_id id = 1; id < replay.heaps.count; id++) {
        blocks.count = 0;
        heap_replay_list(&replay, id, &blocks);
        if (blocks.count)
            carry_process(&carrier, id, &blocks, lost_frees[id]);
    }
    vector_free(&carrier.path);
    return NULL;
}

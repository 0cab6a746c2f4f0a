// The memory that a process under --memory shares with the recorder. The input is what the process
// does to it:
//
//     (FLAGS KIND HALVINGS TIME WHERE SIZE)...
//
// Each step adds a record. FLAGS can leave it half written, turn it into a loss or a wild head, and
// make the recorder read. What that writes must be a whole recording.
#include <sys/mman.h>

#include "collect/collector_snapshots.h"
#include "engine/heap/sampled_heap.h"
#include "fuzz.h"

enum { UNFINISHED = 1, LOSES = 2, MOVES_HEAD = 4, READS = 8, ABANDONS = 16 };

static u8 apply_step(struct heap_channel *channel, struct cursor *in)
{
    u8 flags = cursor_u8(in);
    struct heap_record *record = &channel->records[channel->head++ % HEAP_RECORD_COUNT];
    record->stamp = flags & UNFINISHED ? 0 : (u32)channel->head;
    record->kind = cursor_u8(in);
    record->halvings = cursor_u8(in);
    record->time_ns = cursor_u64(in);
    record->where = cursor_u64(in);
    record->size = cursor_u64(in);
    if (flags & LOSES) {
        channel->freed_slots[record->where % HEAP_SLOT_LIMIT / 64] = UINT64_MAX;
        channel->lost_frees += record->size;
        channel->lost_unmaps += record->where;
        channel->lost_allocations += record->time_ns;
    }
    if (flags & MOVES_HEAD)
        channel->head = record->size;
    return flags;
}

void fuzz_one(struct bytes input)
{
    struct heap_channel *channel =
        mmap(NULL, sizeof(*channel), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    fuzz_check(channel != MAP_FAILED);
    struct fuzz_file file = fuzz_file_of((struct bytes){ 0 });
    struct writer *writer = writer_new(file.fd, "heap", &(struct session){ .rate_hz = 1000 });
    // The collector's time is later than the clock's, so the path does not depend on that.
    struct collector *collector =
        collector_new(writer, &(struct collector_options){ .start_ns = UINT64_C(1) << 62 });
    collector_lock(collector);
    struct heap_session session = { collector, sample_type_of_heap(4096), 0 };
    struct sampled_heap *heap = sampled_heap_new(&session, collector_add_process(collector, 1),
                                                 channel, &(struct heap_hello){ .pid = 1 });
    u8 flags = 0;
    for (struct cursor in = cursor_over(input); cursor_left(&in);) {
        flags = apply_step(channel, &in);
        if (flags & READS)
            sampled_heap_read(heap, false);
    }
    if (flags & ABANDONS)
        sampled_heap_abandon(heap);
    else
        sampled_heap_read(heap, true);
    sampled_heap_free(heap);
    fuzz_check(fuzz_succeeded(collector_flush(collector, true)));
    collector_unlock(collector);
    collector_free(collector);
    writer_free(writer);
    fuzz_check(fuzz_command((const char *[]){ "info", file.path, NULL }) == 0);
    fuzz_command((const char *[]){ "report", "--measure=live", file.path, NULL });
}

static void add_step(struct buffer *seed, u8 flags, u8 kind, u64 where, u64 size)
{
    u8 head[] = { flags, kind, 0 };
    u64 rest[] = { seed->count, where, size };
    buffer_add(seed, head, sizeof(head));
    buffer_add(seed, rest, sizeof(rest));
}

void fuzz_seeds(void)
{
    struct buffer seed = { 0 };
    add_step(&seed, 0, HEAP_RECORD_ALLOCATE, 1, 100);
    add_step(&seed, READS, HEAP_RECORD_ALLOCATE, 2, 100000);
    add_step(&seed, 0, HEAP_RECORD_MAP, 0x10000, 0x8000);
    add_step(&seed, 0, HEAP_RECORD_UNMAP, 0x12000, 0x1000);
    add_step(&seed, 0, HEAP_RECORD_SHUTDOWN, 0, 0);
    add_step(&seed, LOSES | READS, HEAP_RECORD_FREE, 1, 1);
    add_step(&seed, UNFINISHED, HEAP_RECORD_FREE, 2, 0);
    add_step(&seed, 0, HEAP_RECORD_SANDBOX, 0, 0);
    fuzz_add_seed(buffer_bytes(&seed));
    buffer_free(&seed);
}

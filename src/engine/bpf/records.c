// Decodes what the kernel program sends.
#include "base/cursor.h"
#include "collect/collector_events.h"
#include "collect/collector_rss.h"
#include "collect/collector_samples.h"
#include "engine/bpf/internal.h"

enum { RECORDS_PER_ROUND = 2048 };

// Until tables go out, each sample brings a copy of its stack. Deep ones would fill the ring within
// one round.
enum { COPIES_PER_PUBLICATION = 16 };

static struct cpu_copies *copies_for(struct bpf_source *bpf, const struct record_header *header)
{
    while (bpf->copies.count <= header->cpu)
        vector_push(&bpf->copies, (struct cpu_copies){ .memory = copied_memory_new() });
    struct cpu_copies *copies = &bpf->copies.items[header->cpu];
    if (copies->time_ns != header->time_ns) {
        copied_memory_clear(&copies->memory);
        copies->guesses.count = 0;
    }
    copies->time_ns = header->time_ns;
    return copies;
}

static void on_copy(struct bpf_source *bpf, const struct copy_record *record, size_t size)
{
    copied_memory_add(&copies_for(bpf, &record->header)->memory, record->address,
                      (struct bytes){ (const u8 *)(record + 1), size - sizeof(*record) });
}

static const void *take_items(struct cursor *in, size_t count, size_t item_size)
{
    return cursor_bytes(in, count * item_size).data;
}

static void take_native_frames(struct bpf_source *bpf, struct cursor *in, struct raw_sample *sample)
{
    if (!sample->step_count) {
        sample->native = take_items(in, sample->native_count, sizeof(*sample->native));
        return;
    }
    bpf->native.count = bpf->steps.count = 0;
    for (u32 i = 0; i < sample->native_count; i++) {
        struct native_frame frame = { .address = cursor_u64(in) };
        frame.sp = cursor_u64(in);
        u32 runtime = (u32)(frame.sp >> STEPPED_RUNTIME_SHIFT);
        const struct managed_frame *code = runtime ? take_items(in, 1, sizeof(*code)) : NULL;
        if (code)
            vector_push(&bpf->steps, (struct stepped_frame){ i, runtime, *code });
        frame.sp -= (u64)runtime << STEPPED_RUNTIME_SHIFT;
        vector_push(&bpf->native, frame);
    }
    in->failed |= bpf->steps.count != sample->step_count;
    sample->native = bpf->native.items;
    sample->steps = bpf->steps.items;
}

static void on_sample(struct bpf_source *bpf, const struct sample_record *record, size_t size)
{
    struct raw_sample sample = bpf_raw_sample(record);
    struct cpu_copies *copies = copies_for(bpf, &record->header);
    guessed_steps_sort(&copies->guesses);
    sample.memory = &copies->memory.memory;
    sample.managed.guesses = copies->guesses.items;
    sample.managed.guess_count = copies->guesses.count;
    sample.step_count = record->step_count;
    struct cursor in = cursor_at((struct bytes){ (const u8 *)record, size }, sizeof(*record));
    take_native_frames(bpf, &in, &sample);
    sample.managed.frames = take_items(&in, record->managed_count, sizeof(struct managed_frame));
    sample.kernel = take_items(&in, sample.kernel_count, sizeof(*sample.kernel));
    bool is_wait = record->flags & SAMPLE_WAIT;
    const struct wait_details *details = take_items(&in, is_wait, sizeof(*details));
    bool is_event = record->flags & SAMPLE_EVENT;
    const struct event_details *event = take_items(&in, is_event, sizeof(*event));
    sample.resume = take_items(&in, sample.native_status == NATIVE_MORE, sizeof(*sample.resume));
    if (in.failed) {
        collector_lost(bpf->collector, (struct losses){ .samples = 1 });
        return;
    }
    struct wait_details wait;
    if (is_wait) {
        wait = bpf_recorded_wait(&bpf->waits, details);
        sample.wait = &wait;
    }
    if (is_event) {
        sample.type = &bpf->options.events[event->index].type;
        sample.weight = event->weight;
        sample.cpu = event->cpu;
    }
    collector_sample(bpf->collector, &sample);
    if (sample.native_status == NATIVE_MORE && ++bpf->round_copies % COPIES_PER_PUBLICATION == 0)
        kernel_tables_publish(&bpf->tables, bpf->events_until_ns);
}

static void on_exec(struct bpf_source *bpf, const struct exec_record *record)
{
    struct exec_details details = {
        .time_ns = record->header.time_ns,
        .pid = record->pid,
        .inner_pid = record->inner_pid,
        .arguments = { (const u8 *)record->arguments, record->arguments_size },
        .cgroup = record->cgroup,
        .uid = record->uid,
    };
    kernel_tables_note_exec(&bpf->tables, record->pid, record->header.time_ns);
    if (collector_exec_details(bpf->collector, &details))
        return;
    // The kernel takes a task's perf events away when it runs a set-uid program.
    enum target_kind kind = bpf->options.target.kind;
    if (kind == TARGET_COMMAND || kind == TARGET_PROCESS)
        error_free(side_band_follow(&bpf->band, record->pid));
    collector_adopt(bpf->collector, record->pid, record->header.time_ns);
    collector_exec_details(bpf->collector, &details);
}

static void on_program_end(struct bpf_source *bpf, const struct record_header *header)
{
    if (header->kind == RECORD_EXEC) {
        const struct exec_record *record = (const void *)header;
        on_exec(bpf, record);
        collector_rss_exec(bpf->collector, record->pid, header->time_ns, record->pid_peak_bytes);
        return;
    }
    const struct exit_record *record = (const void *)header;
    struct memory_status status = { record->anonymous_bytes, record->file_bytes, record->swap_bytes,
                                    max_u64(record->high_water_bytes,
                                            record->anonymous_bytes + record->file_bytes) };
    collector_rss_exit(bpf->collector,
                       &(struct rss_exit){ header->time_ns, record->pid, record->is_oom_victim,
                                           record->pid_peak_bytes,
                                           record->has_sizes ? &status : NULL });
}

int bpf_on_record(void *context, void *data, size_t size)
{
    struct bpf_source *bpf = context;
    const struct record_header *header = data;
    if (header->time_ns > bpf->events_until_ns)
        bpf->events_until_ns = side_band_drain(&bpf->band, bpf->collector);

    if (header->kind == RECORD_SAMPLE)
        on_sample(bpf, data, size);
    else if (header->kind == RECORD_COPY)
        on_copy(bpf, data, size);
    else if (header->kind == RECORD_GUESS)
        vector_push(&copies_for(bpf, header)->guesses, ((const struct guess_record *)data)->guess);
    else
        on_program_end(bpf, header);
    return ++bpf->round_records < RECORDS_PER_ROUND ? 0 : -EAGAIN;
}

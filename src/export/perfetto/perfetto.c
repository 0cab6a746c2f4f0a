// A Perfetto trace: track descriptors, interned call stacks, and a PerfSample packet per sample.
// With waits, there are also slices for the states of threads and the holds of each GIL.
#include "export/perfetto/perfetto.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/waits/waits.h"
#include "base/scope.h"
#include "export/common/stack_table.h"
#include "export/perfetto/memory.h"
#include "export/perfetto/packet.h"
#include "export/timeline/states.h"
#include "export/timeline/tracks.h"

enum { DEFAULTS_PERF_SAMPLE = 12, PERF_DEFAULTS_TIMEBASE = 1 };
enum { TIMEBASE_PERIOD = 1, TIMEBASE_FREQUENCY = 2, TIMEBASE_COUNTER = 4, TIMEBASE_NAME = 10 };
enum { COUNTER_CPU_CLOCK = 1 };
enum { PROCESS_PID = 1, PROCESS_COMMAND_LINE = 2, PROCESS_NAME = 6 };
enum { THREAD_PID = 1, THREAD_TID = 2, THREAD_NAME = 5 };
enum {
    INTERNED_FUNCTION_NAME = 5,
    INTERNED_FRAME = 6,
    INTERNED_CALLSTACK = 7,
    INTERNED_MAPPING_PATH = 17,
    INTERNED_MAPPING = 19,
};
enum { MAPPING_PATH_PART = 7, CALLSTACK_FRAME = 2 };
enum { FRAME_NAME = 2, FRAME_MAPPING = 3, FRAME_ADDRESS = 4 };
enum {
    SAMPLE_CPU = 1,
    SAMPLE_PID = 2,
    SAMPLE_TID = 3,
    SAMPLE_CALLSTACK = 4,
    SAMPLE_CPU_MODE = 5,
    SAMPLE_TIMEBASE_COUNT = 6,
    SAMPLE_RECORDS_LOST = 17,
};
enum { MODE_KERNEL = 1, MODE_USER = 2 };
enum { MAX_CPUS = 4096 }; // The trace processor refuses more.
enum { MOST_EVEN_SAMPLES = 1000000, LEAST_HEAP_SAMPLES = 10000, HEAP_SAMPLES_PER_BLOCK = 2 };

#define FIRST_GIL_UUID (1ULL << 40)

struct trace {
    struct output *out;
    struct buffer *bytes; // The output's.
    struct stack_table table;
    struct tracks tracks;
    struct interner mappings;
    struct buffer text;
    u64 step; // The weight of one of Perfetto's samples.
};

// For what has no time of its own. The trace starts with its earliest packet.
static struct packet begin_preamble(struct trace *trace, u32 flags, u32 field)
{
    return perfetto_begin(trace->out, trace->table.profile->first_ns, flags, field);
}

static u64 greatest_common_divisor(u64 a, u64 b)
{
    return b ? greatest_common_divisor(b, a % b) : a;
}

// Perfetto counts samples and knows no weights, so a heavy sample becomes many equal ones. For a
// sample type the step divides every weight, and so loses nothing, unless that gives too many.
static u64 choose_step(const struct profile *profile)
{
    const struct profile_counts *counts = &profile->counts;
    if (!profile->type)
        return max_u64(profile_period(profile), counts->weight / MOST_EVEN_SAMPLES);
    u64 step = 0;
    scoped(profile_reader_free) struct profile_reader in = profile_read(profile);
    for (struct sample sample; step != 1 && profile_reader_next(&in, &sample);)
        step = greatest_common_divisor(sample.weight, step);
    // A heap's weights have no common divisor, and its dump has the exact sums.
    u64 most = profile_heap_measure(profile)
                   ? max_u64(LEAST_HEAP_SAMPLES, HEAP_SAMPLES_PER_BLOCK * counts->samples)
                   : max_u64(MOST_EVEN_SAMPLES, counts->samples);
    return max_u64(max_u64(step, 1), counts->weight / most);
}

// The name is all that a reader shows of the timebase, so it has the unit and the step.
static void add_timebase(struct trace *trace)
{
    const struct profile *profile = trace->table.profile;
    if (!profile->type) {
        protobuf_uint(trace->bytes, TIMEBASE_FREQUENCY, profile->recording->files.items[0].rate_hz);
        protobuf_uint(trace->bytes, TIMEBASE_COUNTER, COUNTER_CPU_CLOCK);
        return;
    }
    trace->text.count = 0;
    buffer_add_text(&trace->text, profile_measure_name(profile));
    if (profile->unit != UNIT_COUNT)
        buffer_printf(&trace->text, " (%" PRIu64 " %s a sample)", trace->step,
                      unit_weight_name(profile->unit));
    else if (trace->step > 1)
        buffer_printf(&trace->text, " (%" PRIu64 " a sample)", trace->step);
    protobuf_uint(trace->bytes, TIMEBASE_PERIOD, trace->step);
    protobuf_bytes(trace->bytes, TIMEBASE_NAME, buffer_bytes(&trace->text));
}

static void write_defaults(struct trace *trace, const struct recording *recording)
{
    struct packet packet = begin_preamble(trace, SEQUENCE_STATE_CLEARED, PACKET_DEFAULTS);
    size_t defaults = protobuf_begin(trace->bytes, DEFAULTS_PERF_SAMPLE);
    size_t timebase = protobuf_begin(trace->bytes, PERF_DEFAULTS_TIMEBASE);
    add_timebase(trace);
    protobuf_end(trace->bytes, timebase);
    protobuf_end(trace->bytes, defaults);
    perfetto_end(trace->out, packet);

    if (!recording->losses.samples)
        return;
    packet = begin_preamble(trace, SEQUENCE_NEEDS_STATE, PACKET_PERF_SAMPLE);
    protobuf_uint(trace->bytes, SAMPLE_RECORDS_LOST, recording->losses.samples);
    perfetto_end(trace->out, packet);
}

static void write_process(struct trace *trace, const struct track *track)
{
    const struct profile *profile = trace->tracks.profile;
    string_id command = profile->recording->processes.items[track->process].command;

    struct packet packet = begin_preamble(trace, 0, PACKET_TRACK_DESCRIPTOR);
    protobuf_uint(trace->bytes, TRACK_UUID, perfetto_process_uuid(track->process));
    size_t process = protobuf_begin(trace->bytes, TRACK_PROCESS);
    protobuf_uint(trace->bytes, PROCESS_PID, track->pid.unique);
    protobuf_text(trace->bytes, PROCESS_COMMAND_LINE, tables_text(profile->tables, command));
    protobuf_text(trace->bytes, PROCESS_NAME,
                  tracks_process_title(&trace->tracks, track, &trace->text));
    protobuf_end(trace->bytes, process);
    perfetto_end(trace->out, packet);
}

static void write_thread(struct trace *trace, const struct track *track)
{
    trace->text.count = 0;
    buffer_add_text(&trace->text, profile_thread_name(trace->tracks.profile, track->thread));
    if (track->tid.repeat)
        buffer_printf(&trace->text, " (tid %u)", track->tid.real);

    struct packet packet = begin_preamble(trace, 0, PACKET_TRACK_DESCRIPTOR);
    protobuf_uint(trace->bytes, TRACK_UUID, perfetto_thread_uuid(track->thread));
    size_t thread = protobuf_begin(trace->bytes, TRACK_THREAD);
    protobuf_uint(trace->bytes, THREAD_PID, track->pid.unique);
    protobuf_uint(trace->bytes, THREAD_TID, track->tid.unique);
    protobuf_bytes(trace->bytes, THREAD_NAME, buffer_bytes(&trace->text));
    protobuf_end(trace->bytes, thread);
    perfetto_end(trace->out, packet);
}

static size_t begin_entry(struct trace *trace, u32 field, u32 id)
{
    size_t entry = protobuf_begin(trace->bytes, field);
    protobuf_uint(trace->bytes, ENTRY_ID, id);
    return entry;
}

static void add_string(struct trace *trace, u32 field, u32 id, const char *text)
{
    size_t entry = begin_entry(trace, field, id);
    protobuf_text(trace->bytes, STRING_TEXT, text);
    protobuf_end(trace->bytes, entry);
}

// Every frame needs a mapping, so code that is in no file gets one that is named after its kind.
// Build IDs are left out: with them, Perfetto's tools would rename frames by their address, 0.
static u32 add_mapping(struct trace *trace, struct function_row function)
{
    const struct tables *tables = trace->table.profile->tables;
    const char *path = tables_text(tables, tables->modules.items[function.module].path);
    path += strspn(path, "/"); // The reader puts one back.
    if (!*path)
        path = function_kind_text(tables, function);

    u32 next_id = interner_count(&trace->mappings);
    u32 id = interner_add_text(&trace->mappings, path);
    if (id == next_id) {
        add_string(trace, INTERNED_MAPPING_PATH, id, path);
        size_t entry = begin_entry(trace, INTERNED_MAPPING, id);
        protobuf_uint(trace->bytes, MAPPING_PATH_PART, id);
        protobuf_end(trace->bytes, entry);
    }
    return id;
}

static void write_frame(struct trace *trace, u32 frame)
{
    struct packet packet = begin_preamble(trace, SEQUENCE_NEEDS_STATE, PACKET_INTERNED_DATA);
    u32 mapping = add_mapping(trace, stack_table_function(&trace->table, frame));
    add_string(trace, INTERNED_FUNCTION_NAME, frame,
               stack_table_label(&trace->table, frame, &trace->text));
    size_t entry = begin_entry(trace, INTERNED_FRAME, frame);
    protobuf_uint(trace->bytes, FRAME_NAME, frame);
    protobuf_uint(trace->bytes, FRAME_MAPPING, mapping);
    protobuf_uint(trace->bytes, FRAME_ADDRESS, 0);
    protobuf_end(trace->bytes, entry);
    perfetto_end(trace->out, packet);
}

static void write_callstacks(struct trace *trace, const struct profile *profile)
{
    scoped(memory_free) bool *written = alloc_zeroed(trace->table.stacks.count, sizeof(bool));
    scoped(vector_release) u32_vector frames = { 0 };
    for (size_t i = 0; i < profile->totals.count; i++) {
        u32 stack = trace->table.by_stack_id.items[profile->totals.items[i].stack];
        if (written[stack])
            continue;
        written[stack] = true;
        stack_table_frames(&trace->table, stack, &frames);

        struct packet packet = begin_preamble(trace, SEQUENCE_NEEDS_STATE, PACKET_INTERNED_DATA);
        size_t entry = begin_entry(trace, INTERNED_CALLSTACK, stack);
        for (size_t j = 0; j < frames.count; j++)
            protobuf_uint(trace->bytes, CALLSTACK_FRAME, frames.items[j]);
        protobuf_end(trace->bytes, entry);
        perfetto_end(trace->out, packet);
    }
}

static void write_sample(struct trace *trace, const struct sample *sample, u64 *cpu_totals)
{
    const struct stack_table *table = &trace->table;
    const struct track *track = tracks_find(&trace->tracks, sample->thread);
    u32 stack = table->by_stack_id.items[sample->stack];
    u32 kind = stack_table_function(table, table->stacks.items[stack].frame).kind;
    u32 cpu = sample->cpu < MAX_CPUS ? sample->cpu : 0;
    cpu_totals[cpu] += sample->state == STATE_ON_CPU ? sample->weight : 0;

    struct packet packet =
        perfetto_begin(trace->out, sample->time_ns, SEQUENCE_NEEDS_STATE, PACKET_PERF_SAMPLE);
    protobuf_uint(trace->bytes, SAMPLE_CPU, cpu);
    protobuf_uint(trace->bytes, SAMPLE_PID, track->pid.unique);
    protobuf_uint(trace->bytes, SAMPLE_TID, track->tid.unique);
    protobuf_uint(trace->bytes, SAMPLE_CALLSTACK, stack);
    protobuf_uint(trace->bytes, SAMPLE_CPU_MODE, kind == FUNCTION_KERNEL ? MODE_KERNEL : MODE_USER);
    protobuf_uint(trace->bytes, SAMPLE_TIMEBASE_COUNT, cpu_totals[cpu]);
    perfetto_end(trace->out, packet);
}

static void write_samples(struct trace *trace, const struct profile *profile)
{
    u64 step = trace->step;
    scoped(memory_free) u64 *cpu_totals = alloc_zeroed(MAX_CPUS, sizeof(u64));
    scoped(memory_free) u64 *thread_totals =
        alloc_zeroed(profile->recording->threads.count, sizeof(u64));
    scoped(profile_reader_free) struct profile_reader in = profile_read(profile);
    for (struct sample sample; profile_reader_next(&in, &sample);) {
        u64 before = (thread_totals[sample.thread] + step / 2) / step;
        thread_totals[sample.thread] += sample.weight;
        u64 count = (thread_totals[sample.thread] + step / 2) / step - before;
        if (profile->selection.measure == MEASURE_CPU)
            count = in.count;
        else
            sample.weight = step;
        for (; count; count--) {
            write_sample(trace, &sample, cpu_totals);
            if (sample.state != STATE_ON_CPU && !sample.suspended_tasks)
                sample.time_ns += step;
        }
    }
}

struct slice {
    u64 track;
    u64 start_ns, end_ns;
    const char *name;
    const char *key, *detail; // Left out if the detail is empty.
};

static void write_slice(struct trace *trace, struct slice slice)
{
    struct packet packet =
        perfetto_begin(trace->out, slice.start_ns, SEQUENCE_NEEDS_STATE, PACKET_TRACK_EVENT);
    protobuf_uint(trace->bytes, EVENT_TYPE, SLICE_BEGIN);
    protobuf_uint(trace->bytes, EVENT_TRACK, slice.track);
    protobuf_text(trace->bytes, EVENT_NAME, slice.name);
    perfetto_annotate(trace->out, slice.key, slice.detail);
    perfetto_end(trace->out, packet);

    packet = perfetto_begin(trace->out, slice.end_ns, SEQUENCE_NEEDS_STATE, PACKET_TRACK_EVENT);
    protobuf_uint(trace->bytes, EVENT_TYPE, SLICE_END);
    protobuf_uint(trace->bytes, EVENT_TRACK, slice.track);
    perfetto_end(trace->out, packet);
}

static void write_gil(struct trace *trace, const struct states *states, process_id process)
{
    const struct profile *profile = states->profile;
    struct packet packet = begin_preamble(trace, 0, PACKET_TRACK_DESCRIPTOR);
    protobuf_uint(trace->bytes, TRACK_UUID, FIRST_GIL_UUID + process);
    protobuf_uint(trace->bytes, TRACK_PARENT, perfetto_process_uuid(process));
    protobuf_text(trace->bytes, TRACK_NAME, "GIL");
    perfetto_end(trace->out, packet);

    struct gil_hold_reader in = states_read_holds(&states->holds, profile, process);
    for (struct gil_hold hold; gil_hold_next(&in, &hold);) {
        write_slice(trace, (struct slice){ FIRST_GIL_UUID + process, hold.start_ns, hold.end_ns,
                                           profile_thread_name(profile, hold.thread), "function",
                                           profile_function_title(profile, hold.function) });
    }
}

static void write_states(struct trace *trace, const struct profile *profile)
{
    scoped(states_free) struct states states;
    states_build(&states, profile);
    for (size_t i = 0; i < trace->tracks.list.count; i++) {
        const struct track *track = &trace->tracks.list.items[i];
        if (track->starts_process && states_has_holds(&states, track->process))
            write_gil(trace, &states, track->process);
        size_t count;
        const struct state_run *run = states_of_thread(&states, track->thread, &count);
        for (; count--; run++)
            write_slice(trace, (struct slice){ perfetto_thread_uuid(track->thread),
                                               run->start_us * NS_PER_US, run->end_us * NS_PER_US,
                                               activity_name(run->activity), "ended_by",
                                               waker_name(profile, run->waker_kind, run->waker) });
    }
}

struct error *perfetto_write(const struct profile *profile, struct output *out)
{
    scoped(heap_totals_free) struct heap_totals heap = { 0 };
    struct error *err = profile_heap_measure(profile) ? heap_totals_build(&heap, profile) : NULL;
    if (err)
        return err;
    const struct profile *whole = heap.totals.has_heap ? &heap.profile : profile;
    scoped(memory_tracks_free) struct memory_tracks memory;
    memory_tracks_build(&memory, profile);
    struct trace trace = { .out = out, .bytes = &out->buffer };
    stack_table_build(&trace.table, whole, DETAIL_LABELS);
    tracks_build_with(&trace.tracks, whole, memory.is_notable);
    trace.step = choose_step(profile);

    write_defaults(&trace, profile->recording);
    for (size_t i = 0; i < trace.tracks.list.count; i++) {
        const struct track *track = &trace.tracks.list.items[i];
        if (track->starts_process)
            write_process(&trace, track);
        write_thread(&trace, track);
    }
    for (u32 frame = 1; frame < trace.table.frames.count; frame++)
        write_frame(&trace, frame);
    write_callstacks(&trace, whole);
    write_samples(&trace, profile);
    write_states(&trace, profile);
    perfetto_write_zones(out, &trace.tracks);
    perfetto_write_memory(out, &trace.tracks, &memory);
    if (heap.totals.list.count)
        perfetto_write_heap(out, &trace.tracks, &trace.table, &heap);

    stack_table_free(&trace.table);
    tracks_free(&trace.tracks);
    interner_free(&trace.mappings);
    buffer_free(&trace.text);
    return NULL;
}

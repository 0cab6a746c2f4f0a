// Seeded properties of the container: what is written is read back, and no cut or corruption makes
// a reader crash or invent a sample.
#include <sys/mman.h>

#include "analysis/tree_rows.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "export/flamegraph/differential.h"
#include "export/flamegraph/flamegraph.h"
#include "export/format.h"
#include "recording/writer.h"
#include "support/unit.h"

enum { THREADS = 3 };

// What to write. A sample's content follows from the shape and its position alone.
struct shape {
    u32 samples;
    u32 flush_every;
    u32 names;
    u32 max_depth;
    u32 name_size;
};

static u64 mix(u64 value)
{
    return hash_bytes(&value, sizeof(value));
}

static struct sample planned_sample(u32 index)
{
    u64 seed = mix(index);
    return (struct sample){
        .time_ns = (1000 * (u64)index + (index % THREADS ? 5000 : 0)) * NS_PER_US,
        .thread = 1 + index % THREADS,
        .cpu = (u32)random_below(&seed, 300),
        .end = (u8)random_below(&seed, STACK_END_COUNT),
        .managed = (u8)random_below(&seed, MANAGED_PLACE_COUNT),
        .gil = (u8)random_below(&seed, GIL_STATE_COUNT),
        .state_match = (u8)random_below(&seed, THREAD_MATCH_COUNT),
        .pthread_match = (u8)random_below(&seed, THREAD_MATCH_COUNT),
    };
}

static u32 planned_depth(struct shape shape, u32 index)
{
    return (u32)(mix(~(u64)index) % (shape.max_depth + 1));
}

// Returns the frame's line, and leaves its name in `name`.
static u32 planned_frame(struct shape shape, u32 index, u32 level, struct buffer *name)
{
    u32 number = (u32)(mix((u64)index << 32 | level) % shape.names);
    name->count = 0;
    buffer_add_decimal(name, number, 0);
    while (name->count < shape.name_size)
        buffer_add_text(name, "................................");
    return number + level % 2;
}

static stack_id write_stack(struct writer *writer, struct shape shape, u32 index)
{
    scoped(buffer_free) struct buffer name = { 0 };
    stack_id stack = 0;
    for (u32 level = 0; level < planned_depth(shape, index); level++) {
        u32 line = planned_frame(shape, index, level, &name);
        struct module_row module = { .path = writer_string(writer, "/lib/a.so") };
        struct function_row function = {
            .kind = level % FUNCTION_ROOT,
            .name = writer_string(writer, buffer_text(&name)),
            .module = writer_module(writer, module),
        };
        struct frame_row frame = { .function = writer_function(writer, function), .line = line };
        stack = writer_stack(writer, stack, writer_frame(writer, frame));
    }
    return stack;
}

static int write_file(struct shape shape)
{
    int fd = memfd_create("recording", MFD_CLOEXEC);
    struct session session = { .engine = "bpf", .rate_hz = 1000, .start_unix_ns = NS_PER_S };
    struct writer *writer = writer_new(fd, "test", &session);
    process_id process = writer_process(writer, 0, &(struct process_row){ .pid = 7 });
    for (u32 tid = 1; tid <= THREADS; tid++)
        writer_thread(writer, 0, &(struct thread_row){ .process = process, .tid = tid });
    writer_note(writer, "a note");

    for (u32 index = 0; index < shape.samples; index++) {
        struct sample sample = planned_sample(index);
        sample.stack = write_stack(writer, shape, index);
        writer_sample(writer, &sample);
        if ((index + 1) % shape.flush_every == 0)
            assert_null(writer_flush(writer, sample.time_ns, (struct losses){ 0 }, false));
    }
    assert_null(writer_flush(writer, 99 * NS_PER_S, (struct losses){ 5, 6, 0 }, true));
    writer_free(writer);
    return fd;
}

// NULL if it is refused.
static struct recording *open_file(int fd)
{
    scoped(memory_free) const char *path = text_format("/proc/self/fd/%d", fd);
    struct recording *recording = NULL;
    error_free(recording_open(&path, 1, &recording));
    return recording;
}

static void check_stack(const struct tables *tables, stack_id stack, struct shape shape, u32 index)
{
    scoped(buffer_free) struct buffer name = { 0 };
    for (u32 level = planned_depth(shape, index); level--;) {
        frame_id frame = tables->stacks.items[stack].frame;
        struct function_row function = tables_frame_function(tables, frame);
        assert_int_equal(tables->frames.items[frame].line,
                         planned_frame(shape, index, level, &name));
        assert_string_equal(tables_text(tables, function.name), buffer_text(&name));
        assert_int_equal(function.kind, level % FUNCTION_ROOT);
        assert_string_equal(tables_text(tables, tables->modules.items[function.module].path),
                            "/lib/a.so");
        stack = tables->stacks.items[stack].parent;
    }
    assert_int_equal(stack, 0);
}

// The samples must be the first of those planned. Returns how many there are.
static u32 check_samples(const struct recording *recording, struct shape shape)
{
    u32 index = 0;
    scoped(sample_reader_free) struct sample_reader in = { .recording = recording };
    for (struct sample read; sample_reader_next(&in, &read); index++) {
        struct sample planned = planned_sample(index);
        assert_int_equal(read.time_ns, planned.time_ns);
        assert_int_equal(read.weight, NS_PER_MS);
        assert_int_equal(recording->threads.items[read.thread].tid, planned.thread);
        size_t start = offsetof(struct sample, cpu);
        assert_memory_equal((u8 *)&read + start, (u8 *)&planned + start,
                            offsetof(struct sample, pthread_match) + 1 - start);
        check_stack(&recording->tables, read.stack, shape, index);
    }
    return index;
}

static void check_round_trip(struct shape shape)
{
    scoped(fd_close) int fd = write_file(shape);
    scoped(recording_release) struct recording *recording = open_file(fd);
    assert_non_null(recording);
    assert_int_equal(check_samples(recording, shape), shape.samples);
    assert_int_equal(recording->notes.count, 1);
    assert_int_equal(recording->duration_ns, 99 * NS_PER_S);
    assert_int_equal(recording->losses.samples, 5);
    assert_int_equal(recording->losses.events, 6);
}

static void small_recordings_are_read_back(void **state)
{
    u64 seed = 1;
    for (u32 round = 0; round < 30; round++) {
        check_round_trip((struct shape){
            .samples = round * 7,
            .flush_every = 1 + (u32)random_below(&seed, 50),
            .names = 1 + (u32)random_below(&seed, 100),
            .max_depth = (u32)random_below(&seed, 30),
        });
    }
}

// About 420,000 functions, frames and stacks: more than a chunk holds or the writer remembers.
static void rows_beyond_the_writers_limits_are_read_back(void **state)
{
    check_round_trip((struct shape){ 70000, UINT32_MAX, UINT32_MAX / 2, .max_depth = 12 });
}

// About 25 MB of names, many of which come again after the writer has forgotten them.
static void strings_beyond_the_writers_limits_are_read_back(void **state)
{
    check_round_trip((struct shape){ 400, UINT32_MAX, 600, .max_depth = 4, .name_size = 60000 });
}

static const struct shape small = { .samples = 24, .flush_every = 8, .names = 9, .max_depth = 5 };

static void a_cut_file_has_the_samples_before_the_cut(void **state)
{
    scoped(fd_close) int fd = write_file(small);
    u32 count = small.samples;
    for (off_t size = lseek(fd, 0, SEEK_END); size--;) {
        assert_int_equal(ftruncate(fd, size), 0);
        scoped(recording_release) struct recording *recording = open_file(fd);
        assert_int_equal(recording != NULL, size >= (off_t)sizeof(struct file_header));
        if (!recording)
            continue;
        assert_false(recording->files.items[0].finished);
        assert_int_equal(recording->files.items[0].damaged_chunks, 0);
        u32 left = check_samples(recording, small);
        assert_true(left == count || left == count - small.flush_every);
        count = left;
    }
    assert_int_equal(count, 0);
}

static void no_changed_byte_goes_unnoticed(void **state)
{
    scoped(fd_close) int fd = write_file(small);
    for (off_t at = lseek(fd, 0, SEEK_END); at-- > (off_t)sizeof(struct file_header);) {
        u8 byte = 0;
        assert_int_equal(pread(fd, &byte, 1, at), 1);
        assert_int_equal(pwrite(fd, &(u8){ byte ^ 1 << at % 8 }, 1, at), 1);
        scoped(recording_release) struct recording *recording = open_file(fd);
        const struct recording_file *file = &recording->files.items[0];
        assert_true(file->damaged_chunks == 1 || (!file->damaged_chunks && !file->finished));
        assert_int_equal(pwrite(fd, &byte, 1, at), 1);
    }
}

static void corrupt(struct buffer *raw, u64 *seed)
{
    for (u64 edits = 1 + random_below(seed, 3); edits--;) {
        size_t at = random_below(seed, raw->count);
        scoped(buffer_free) struct buffer edited = { 0 };
        buffer_add(&edited, raw->items, at);
        u64 large = UINT64_MAX >> random_below(seed, 64);
        buffer_add_varint(&edited, random_below(seed, 2) ? random_below(seed, 20) : large);
        buffer_add(&edited, raw->items + at + 1, raw->count - at - 1);
        raw->count = 0;
        buffer_add(raw, edited.items, edited.count);
    }
}

// A copy with some chunks changed, left out or given another kind, all under valid checksums.
static int corrupted_copy(struct bytes file, struct chunk_codec *codec, u64 *seed)
{
    scoped(buffer_free) struct buffer copy = { 0 };
    scoped(buffer_free) struct buffer raw = { 0 };
    buffer_add(&copy, file.data, sizeof(struct file_header));
    struct cursor in = cursor_at(file, sizeof(struct file_header));
    for (struct chunk chunk; chunk_next(&in, &chunk) == CHUNK_OK;) {
        assert_true(chunk_decode(codec, &chunk, &raw));
        u64 fate = random_below(seed, 40);
        if (fate < 8)
            corrupt(&raw, seed);
        u32 kind = fate == 8 ? (u32)random_below(seed, CHUNK_KIND_COUNT + 1) : chunk.kind;
        assert_true(fate == 9 || chunk_encode(codec, kind, buffer_bytes(&raw), &copy));
    }
    int fd = memfd_create("corrupted", MFD_CLOEXEC);
    assert_true(file_write_all(fd, buffer_bytes(&copy)));
    return fd;
}

static void check_readers(const struct profile *profile)
{
    u64 samples = profile->counts.samples;
    for (enum ranking_key key = 0; key <= RANK_BY_PROCESS + 2; key++) {
        scoped(ranking_free) struct ranking ranking;
        if (key <= RANK_BY_PROCESS)
            ranking_build(&ranking, profile, key);
        else
            tree_rows_build(&ranking, profile, &(struct tree_rows_request){ .callers = key % 2 });
        u64 self_samples = 0;
        for (size_t i = 0; i < ranking.rows.count; i++) {
            self_samples += ranking.rows.items[i].self_samples;
            assert_true(ranking.rows.items[i].total_samples <= samples);
        }
        assert_int_equal(self_samples, samples);
    }

    scoped(output_close) struct output out = { 0 };
    assert_null(output_open(&out, "/dev/null", false));
    assert_null(folded_write(profile, &out));
    assert_null(samples_write(profile, &out));
    assert_null(flamegraph_write(profile, &out));
    scoped(comparison_free) struct comparison comparison;
    comparison_build(&comparison, profile, profile, true);
    assert_int_equal(comparison.real_count, 0);
    difference_write_html(&comparison, "", &out);
}

// Without time the default measure is the first sample type, which another may contradict.
static bool default_has_unlike_units(const struct recording *recording)
{
    for (size_t id = 2; id < recording->sample_types.count; id++) {
        if (recording->sample_types.items[id].name == recording->sample_types.items[1].name)
            return !recording_has_time(recording);
    }
    return false;
}

static void corruption_under_valid_checksums_is_survived(void **state)
{
    scoped(fd_close) int original = write_file(small);
    scoped(recording_release) struct recording *intact = open_file(original);
    scoped(chunk_codec_free) struct chunk_codec codec = { 0 };
    u64 seed = 1;
    for (u32 round = 0; round < 600; round++) {
        scoped(fd_close) int fd = corrupted_copy(intact->files.items[0].mapped, &codec, &seed);
        scoped(recording_release) struct recording *recording = open_file(fd);
        scoped(profile_close) struct profile profile;
        struct selection selection = { .frames = round % 3, .root = round % 4, .lines = round % 3 };
        struct error *err = profile_open(&profile, recording, &selection);
        assert_int_equal(err != NULL, default_has_unlike_units(recording));
        if (err)
            error_free(err);
        else
            check_readers(&profile);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_recordings_are_read_back),
        cmocka_unit_test(rows_beyond_the_writers_limits_are_read_back),
        cmocka_unit_test(strings_beyond_the_writers_limits_are_read_back),
        cmocka_unit_test(a_cut_file_has_the_samples_before_the_cut),
        cmocka_unit_test(no_changed_byte_goes_unnoticed),
        cmocka_unit_test(corruption_under_valid_checksums_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

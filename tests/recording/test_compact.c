// A seeded property: a recording that is flushed at random compacts to one that reads the same, and
// is as small as one that is flushed only at its end.
#include <sys/mman.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "recording/compact.h"
#include "recording/recording.h"
#include "recording/writer.h"
#include "support/unit.h"

enum { SAMPLES = 4 * ROWS_MAX_COUNT + 999, THREADS = 3, TYPES = 3 };

static void write_recording(bool flushes, struct buffer *out)
{
    scoped(fd_close) int fd = memfd_create("test", 0);
    struct writer *writer = writer_new(fd, "test", &(struct session){ .rate_hz = 99 });
    process_id process = writer_process(writer, 0, &(struct process_row){ .pid = 1 });
    for (u32 tid = 1; tid <= THREADS; tid++)
        writer_thread(writer, 0, &(struct thread_row){ .process = process, .tid = tid });
    writer_sample_type(writer, &(struct sample_type){ "faults", UNIT_COUNT, 10, false });
    writer_sample_type(writer, &(struct sample_type){ "allocated", UNIT_BYTES, 0, false });
    u64 seed = 1, times_ns[THREADS] = { 0 };
    for (u32 i = 0; i < SAMPLES; i++) {
        scoped(memory_free) char *name = text_format("f%lu", random_below(&seed, SAMPLES / 2));
        function_id function =
            writer_function(writer, (struct function_row){ .name = writer_string(writer, name) });
        frame_id frame = writer_frame(writer, (struct frame_row){ .function = function });
        u32 thread = (u32)random_below(&seed, THREADS);
        struct sample sample = {
            .time_ns = times_ns[thread] += random_below(&seed, NS_PER_MS),
            .thread = thread + 1,
            .stack = writer_stack(writer, 0, frame),
        };
        sample.type = (u32)random_below(&seed, TYPES);
        sample.weight = sample.type ? 1 + random_below(&seed, 1000) : 0;
        sample.elf_addr = 0x1000 + 16 * function + random_below(&seed, 16);
        writer_sample(writer, &sample);
        sample.is_provisional = true;
        if (random_below(&seed, 100) || !flushes)
            continue;
        writer_sample(writer, &sample);
        assert_null(writer_flush(writer, i, (struct losses){ .samples = i }, false));
    }
    assert_null(writer_flush(writer, NS_PER_S, (struct losses){ .samples = SAMPLES }, true));
    assert_true(file_read_at(fd, 0, writer_bytes_written(writer), out));
    writer_free(writer);
}

static struct recording *open_bytes(const struct buffer *bytes, int fd)
{
    assert_true(file_write_all(fd, buffer_bytes(bytes)));
    scoped(memory_free) char *path = text_format("/proc/self/fd/%d", fd);
    struct recording *recording = NULL;
    assert_null(recording_open((const char *[]){ path }, 1, &recording));
    return recording;
}

static const char *name_of(const struct recording *recording, const struct sample *sample)
{
    const struct tables *tables = &recording->tables;
    frame_id frame = tables->stacks.items[sample->stack].frame;
    return tables_text(tables, tables_frame_function(tables, frame).name);
}

// Returns how many there are.
static u32 compare_samples(const struct recording *expected, const struct recording *found,
                           sample_type_id type)
{
    scoped(sample_reader_free) struct sample_reader left = { .recording = expected, .type = type };
    scoped(sample_reader_free) struct sample_reader right = { .recording = found, .type = type };
    struct sample a, b;
    u32 count = 0;
    for (; sample_reader_next(&left, &a); count++) {
        assert_true(sample_reader_next(&right, &b));
        assert_int_equal(a.time_ns, b.time_ns);
        assert_int_equal(a.thread, b.thread);
        assert_int_equal(a.weight, b.weight);
        assert_int_equal(a.elf_addr, b.elf_addr);
        assert_string_equal(name_of(expected, &a), name_of(found, &b));
    }
    assert_false(sample_reader_next(&right, &b));
    return count;
}

static void test_flushes_leave_no_trace(void **state)
{
    scoped(buffer_free) struct buffer at_once = { 0 };
    scoped(buffer_free) struct buffer flushed = { 0 };
    scoped(buffer_free) struct buffer compacted = { 0 };
    write_recording(false, &at_once);
    write_recording(true, &flushed);
    assert_true(recording_compact(buffer_bytes(&flushed), &compacted));
    assert_true(compacted.count < at_once.count * 21 / 20);

    scoped(fd_close) int expected_fd = memfd_create("expected", 0);
    scoped(fd_close) int found_fd = memfd_create("found", 0);
    scoped(recording_release) struct recording *expected = open_bytes(&at_once, expected_fd);
    scoped(recording_release) struct recording *found = open_bytes(&compacted, found_fd);
    assert_int_equal(found->notes.count, 0);
    assert_int_equal(found->losses.samples, SAMPLES);
    assert_int_equal(found->sample_types.count, TYPES);
    u32 count = 0;
    for (sample_type_id type = 0; type < TYPES; type++)
        count += compare_samples(expected, found, type);
    assert_int_equal(count, SAMPLES);
}

// A provisional sample gives way only to a final one of its own type.
static void test_provisional_samples_keep_their_type(void **state)
{
    scoped(fd_close) int fd = memfd_create("killed", 0);
    struct writer *writer = writer_new(fd, "test", &(struct session){ .rate_hz = 99 });
    process_id process = writer_process(writer, 0, &(struct process_row){ .pid = 1 });
    thread_id thread = writer_thread(writer, 0, &(struct thread_row){ .process = process });
    sample_type_id type = writer_sample_type(writer, &(struct sample_type){ .name = "faults" });
    struct sample event = { .time_ns = NS_PER_MS, .thread = thread, .type = type, .weight = 3 };
    writer_sample(writer, &event);
    event.is_provisional = true;
    writer_sample(writer, &event);
    event.time_ns *= 2;
    event.weight = 4;
    event.elf_addr = 0x1234;
    writer_sample(writer, &event);
    writer_sample(writer, &(struct sample){ .time_ns = 3 * NS_PER_MS, .thread = thread });
    assert_null(writer_flush(writer, NS_PER_S, (struct losses){ 0 }, false));
    writer_free(writer);

    scoped(recording_release) struct recording *recording = open_bytes(&(struct buffer){ 0 }, fd);
    scoped(sample_reader_free) struct sample_reader in = { .recording = recording, .type = type };
    struct sample read;
    assert_true(sample_reader_next(&in, &read) && read.weight == 3);
    assert_true(sample_reader_next(&in, &read) && read.weight == 4 && read.elf_addr == 0x1234);
    assert_false(sample_reader_next(&in, &read));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_flushes_leave_no_trace),
        cmocka_unit_test(test_provisional_samples_keep_their_type),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

// A seeded property: every column of every table reads back as it was written.
#include <sys/mman.h>

#include "base/scope.h"
#include "base/text.h"
#include "recording/recording.h"
#include "recording/writer.h"
#include "support/unit.h"

enum { ROUNDS = 40, TEXTS = 16, THREADS = 5, SAMPLES = 60 };

static const char *const texts[TEXTS] = {
    "a", "b",   "main", "/usr/bin/app", "é",  "\n", "a;b", " ",
    "0", "[x]", "𠀀",   "<b>",          "%s", "\\", "\"",  "z",
};

// A sample with a stack of one frame. Ids of strings are indexes of `texts` here.
struct plan {
    struct sample sample;
    struct module_row module;
    struct function_row function;
    struct frame_row frame;
};

// Of any width up to `bits`, so that each length of varint comes up.
static u64 random_bits(u64 *seed, unsigned bits)
{
    u64 value = random_below(seed, 1U << 31) << 33 ^ random_below(seed, 1U << 31) << 16 ^
                random_below(seed, 1U << 31);
    return value >> (63 - random_below(seed, bits));
}

static u32 random_text(u64 *seed)
{
    return (u32)random_below(seed, TEXTS);
}

static struct process_row random_process(u64 *seed)
{
    struct process_row row = { .start_ns = random_bits(seed, 50) };
    row.end_ns = row.start_ns + 1 + random_bits(seed, 50);
    u32 *numbers[] = { &row.pid, &row.ppid, &row.inner_pid };
    u32 *names[] = { &row.exe, &row.program, &row.command, &row.runtime, &row.container };
    for (size_t i = 0; i < array_count(numbers); i++)
        *numbers[i] = (u32)random_bits(seed, 32);
    for (size_t i = 0; i < array_count(names); i++)
        *names[i] = random_text(seed);
    return row;
}

static struct thread_row random_thread(u64 *seed)
{
    struct thread_row row = { .start_ns = random_bits(seed, 50) };
    row.end_ns = row.start_ns + 1 + random_bits(seed, 50);
    row.tid = (u32)random_bits(seed, 32);
    row.inner_tid = (u32)random_bits(seed, 32);
    row.pthread_id = random_bits(seed, 64);
    row.name = random_text(seed);
    return row;
}

static struct plan random_plan(u64 *seed)
{
    struct plan plan = { 0 };
    struct sample *sample = &plan.sample;
    sample->time_ns = random_bits(seed, 40) * NS_PER_US;
    sample->weight = (1 + random_bits(seed, 40)) * NS_PER_US;
    sample->elf_addr = random_bits(seed, 64);
    sample->thread = 1 + (u32)random_below(seed, THREADS);
    sample->suspended_tasks = (u32)random_bits(seed, 32);
    sample->cpu = (u32)random_bits(seed, 32);
    sample->state = (u8)random_below(seed, THREAD_STATE_COUNT);
    sample->waker_kind = (u8)random_below(seed, WAKER_KIND_COUNT);
    sample->waker = sample->waker_kind == WAKER_THREAD ? 1 + (u32)random_below(seed, THREADS) : 0;
    sample->end = (u8)random_below(seed, STACK_END_COUNT);
    sample->gil = (u8)random_below(seed, GIL_STATE_COUNT);

    u32 *names[] = { &plan.module.path,        &plan.module.build_id,     &plan.function.name,
                     &plan.function.file,      &plan.function.short_file, &plan.function.source,
                     &plan.function.signature, &plan.frame.file };
    for (size_t i = 0; i < array_count(names); i++)
        *names[i] = random_text(seed);
    plan.function.kind = (u32)random_below(seed, FUNCTION_ROOT);
    plan.function.language = plan.function.kind == FUNCTION_MANAGED ? random_text(seed) : 0;
    plan.function.flags = (u32)random_below(seed, 16);
    plan.function.first_line = (u32)random_bits(seed, 32);
    plan.function.variant = (u32)random_bits(seed, 32);
    plan.function.revision = (u32)random_bits(seed, 32);
    plan.frame.line = (u32)random_bits(seed, 32);
    plan.frame.flags = (u32)random_below(seed, 2);
    return plan;
}

// Turns indexes of `texts` into the ids that a writer, or else a recording, has for them.
struct namer {
    struct writer *writer;
    struct recording *recording;
};

static void name_all(struct namer namer, u32 *const *ids, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *text = texts[*ids[i]];
        *ids[i] = namer.writer ? writer_string(namer.writer, text)
                               : interner_add_text(&namer.recording->tables.strings, text);
    }
}

static struct process_row named_process(struct namer namer, u64 *seed)
{
    struct process_row row = random_process(seed);
    u32 *ids[] = { &row.exe, &row.program, &row.command, &row.runtime, &row.container };
    name_all(namer, ids, array_count(ids));
    return row;
}

static struct thread_row named_thread(struct namer namer, u64 *seed, process_id process)
{
    struct thread_row row = random_thread(seed);
    row.process = process;
    name_all(namer, (u32 *[]){ &row.name }, 1);
    return row;
}

static struct plan named_plan(struct namer namer, u64 *seed)
{
    struct plan plan = random_plan(seed);
    u32 *ids[] = { &plan.module.path,        &plan.module.build_id,     &plan.function.name,
                   &plan.function.file,      &plan.function.short_file, &plan.function.source,
                   &plan.function.signature, &plan.frame.file };
    name_all(namer, ids, array_count(ids));
    if (plan.function.kind == FUNCTION_MANAGED)
        name_all(namer, (u32 *[]){ &plan.function.language }, 1);
    return plan;
}

static void write_all(int fd, u64 seed)
{
    struct session session = { .rate_hz = 999, .start_unix_ns = NS_PER_S };
    struct writer *writer = writer_new(fd, "test", &session);
    struct namer namer = { .writer = writer };
    for (u32 id = 1; id <= THREADS; id++) {
        // Each is written twice, and the second counts.
        writer_process(writer, 0, &(struct process_row){ .pid = 1 });
        writer_thread(writer, 0, &(struct thread_row){ .process = id, .tid = 1 });
        struct process_row process = named_process(namer, &seed);
        struct thread_row thread = named_thread(namer, &seed, writer_process(writer, id, &process));
        writer_thread(writer, id, &thread);
    }
    for (u32 i = 0; i < SAMPLES; i++) {
        struct plan plan = named_plan(namer, &seed);
        plan.function.module = writer_module(writer, plan.module);
        plan.frame.function = plan.sample.task = writer_function(writer, plan.function);
        plan.sample.stack = writer_stack(writer, 0, writer_frame(writer, plan.frame));
        writer_sample(writer, &plan.sample);
        if (plan.frame.line % 8 == 0)
            assert_null(writer_flush(writer, i, (struct losses){ 0 }, false));
    }
    assert_null(writer_flush(writer, NS_PER_S, (struct losses){ 0 }, true));
    writer_free(writer);
}

#define assert_same(a, b, field) assert_int_equal((a).field, (b).field)

static void check_tasks(struct recording *recording, u64 *seed)
{
    struct namer namer = { .recording = recording };
    assert_int_equal(recording->threads.count, THREADS + 1);
    for (u32 id = 1; id <= THREADS; id++) {
        struct process_row process = named_process(namer, seed);
        struct thread_row thread = named_thread(namer, seed, id);
        struct process_row read = recording->processes.items[id];
        assert_memory_equal(&read, &process, offsetof(struct process_row, end_ns));
        assert_same(read, process, end_ns);
        assert_memory_equal(&recording->threads.items[id], &thread, sizeof(thread));
    }
}

static void check_sample(struct recording *recording, struct sample read, struct plan plan)
{
    assert_same(read, plan.sample, time_ns);
    assert_same(read, plan.sample, weight);
    assert_same(read, plan.sample, elf_addr);
    assert_same(read, plan.sample, thread);
    assert_same(read, plan.sample, suspended_tasks);
    assert_same(read, plan.sample, cpu);
    assert_same(read, plan.sample, state);
    assert_same(read, plan.sample, waker_kind);
    assert_same(read, plan.sample, waker);
    assert_same(read, plan.sample, end);
    assert_same(read, plan.sample, gil);

    const struct tables *tables = &recording->tables;
    struct frame_row frame = tables->frames.items[tables->stacks.items[read.stack].frame];
    struct function_row function = tables->functions.items[frame.function];
    assert_int_equal(read.task, frame.function);
    plan.frame.function = frame.function;
    plan.function.module = function.module;
    assert_memory_equal(&frame, &plan.frame, sizeof(frame));
    assert_memory_equal(&function, &plan.function, sizeof(function));
    assert_memory_equal(&tables->modules.items[function.module], &plan.module, sizeof(plan.module));
}

static void every_column_is_read_back(void **state)
{
    for (u64 round = 1; round <= ROUNDS; round++) {
        scoped(fd_close) int fd = memfd_create("recording", MFD_CLOEXEC);
        write_all(fd, round);
        scoped(memory_free) const char *path = text_format("/proc/self/fd/%d", fd);
        scoped(recording_release) struct recording *recording = NULL;
        assert_null(recording_open(&path, 1, &recording));

        u64 seed = round;
        check_tasks(recording, &seed);
        scoped(sample_reader_free) struct sample_reader in = { .recording = recording };
        struct sample read;
        for (u32 i = 0; i < SAMPLES; i++) {
            assert_true(sample_reader_next(&in, &read));
            check_sample(recording, read, named_plan((struct namer){ NULL, recording }, &seed));
        }
        assert_false(sample_reader_next(&in, &read));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(every_column_is_read_back) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

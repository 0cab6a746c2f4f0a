// A recording, through one report or export. Mutations would never get past a checksum, so the
// input holds the chunks' bodies in the clear:
//
//     COMMAND SELECTION SELECTION (KIND BODY "\xfe\xfd\xfc")...
//
// The first three bytes choose from the tables below. A kind with its top bit set stands for bytes
// that go into the file as they are.
#include "arch/abi.h"
#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "export/format.h"
#include "fuzz.h"
#include "recording/writer.h"

#define SEPARATOR "\xfe\xfd\xfc"

static const struct use {
    const char *words[3];
} uses[] = {
    { { "info" } },
    { { "info", "--json" } },
    { { "report" } },
    { { "report", "--json" } },
    { { "report", "--by=tree" } },
    { { "report", "--by=callers", "--json" } },
    { { "report", "--by=line" } },
    { { "report", "--by=thread" } },
    { { "report", "--by=module" } },
    { { "report", "--by=task" } },
    { { "report", "--by=wait" } },
    { { "report", "--by=gil" } },
    { { "report", "--by=gil", "--json" } },
    { { "report", "--by=zone" } },
    { { "annotate", "work", "--asm" } },
    { { "diff" } },
    { { "diff", "--json" } },
};

static const char *const selections[] = {
    "--no-source",         "--measure=cpu",
    "--measure=off-cpu",   "--measure=gil-wait",
    "--measure=task",      "--frames=all",
    "--frames=python",     "--root=process",
    "--root=thread",       "--root=none",
    "--pid=100",           "--thread=main",
    "--from=2ms",          "--to=9ms",
    "--focus=w",           "--function",
    "--full-filenames",    "--zone=a",
    "--zone=request",      "--label=user=ann",
    "--measure=allocated", "--measure=allocations",
    "--measure=peak",      "--measure=live",
};

static void pack(struct cursor *in, struct buffer *file)
{
    static struct chunk_codec codec;
    struct file_header header = { RECORDING_MAGIC, RECORDING_VERSION, 0 };
    buffer_add(file, &header, sizeof(header));
    while (cursor_left(in)) {
        u8 kind = cursor_u8(in);
        const u8 *end = memmem(in->at, cursor_left(in), SEPARATOR, strlen(SEPARATOR)) ?: in->end;
        struct bytes body = cursor_bytes(in, (size_t)(end - in->at));
        cursor_skip(in, strlen(SEPARATOR));
        if (kind & 0x80)
            buffer_add(file, body.data, body.size);
        else
            fuzz_check(chunk_encode(&codec, kind, body, file));
    }
}

static struct use choose(u8 choice)
{
    size_t format_count = 0;
    while (format_at(format_count))
        format_count++;
    size_t index = choice % (array_count(uses) + format_count);
    if (index < array_count(uses))
        return uses[index];
    return (struct use){ { "export", "-f", format_at(index - array_count(uses))->name } };
}

void fuzz_one(struct bytes input)
{
    struct cursor in = cursor_over(input);
    struct use use = choose(cursor_u8(&in));
    const char *words[12] = { 0 };
    size_t count = 0;
    for (; count < array_count(use.words) && use.words[count]; count++)
        words[count] = use.words[count];
    for (int i = 0; i < 2; i++) {
        const char *selection = selections[cursor_u8(&in) % array_count(selections)];
        if (!text_equal(words[0], "info"))
            words[count++] = selection;
    }
    if (text_equal(words[0], "export")) {
        words[count++] = "--no-source";
        words[count++] = "--output=-";
    }

    scoped(buffer_free) struct buffer file = { 0 };
    pack(&in, &file);
    const char *path = fuzz_file_of(buffer_bytes(&file)).path;
    words[count++] = path;
    if (text_equal(words[0], "diff"))
        words[count++] = path;
    fuzz_command(words);
}

static void write_zones(struct writer *writer, thread_id one, thread_id other)
{
    string_id a = writer_string(writer, "a"), b = writer_string(writer, "b");
    zone_event_id outer = writer_zone_event(writer, (struct zone_event_row){ b, a, a, b, 1, 2 });
    zone_event_id inner = writer_zone_event(writer, (struct zone_event_row){ .name = b });
    struct zone_writer *zones = writer_zones(writer);
    struct bytes text = { (const u8 *)"text", 4 };
    zone_writer_label(zones, one, 100, a, text);
    zone_writer_begin(zones, one, 200, outer);
    zone_writer_begin(zones, one, 300, inner);
    zone_writer_text(zones, one, 400, text);
    zone_writer_span_begin(zones, one, 500, inner, 7, text);
    zone_writer_suspend(zones, one, NS_PER_MS, 9);
    zone_writer_resume(zones, other, 2 * NS_PER_MS, inner, 9);
    zone_writer_counter(zones, other, 2 * NS_PER_MS, outer, 1.5);
    zone_writer_mark(zones, other, 3 * NS_PER_MS, inner, text);
    zone_writer_span_end(zones, other, 3 * NS_PER_MS, 7);
    zone_writer_end(zones, other, 4 * NS_PER_MS);
    zone_writer_gap(zones, one, 5 * NS_PER_MS);
    zone_writer_begin(zones, one, 6 * NS_PER_MS, outer);
    scope_id scope = writer_scope(writer, (struct scope_row){ .event = outer });
    scope = writer_scope(writer, (struct scope_row){ scope, 0, a, b });
    writer_sample(writer, &(struct sample){ .thread = one,
                                            .stack = 1,
                                            .suspended_tasks = 2,
                                            .state = STATE_BLOCKED,
                                            .scope = scope });
    writer_zone_range(writer, (struct zone_range){ other, outer, NS_PER_MS, 7 * NS_PER_MS });
}

static void write_heap(struct writer *writer, process_id process, stack_id stack)
{
    struct sample_type heap = sample_type_of_heap(4096);
    for (u64 block = 1; block <= 6; block++)
        writer_sample(writer, &(struct sample){ .time_ns = (block - 1) * NS_PER_MS,
                                                .thread = 1 + block % 2,
                                                .stack = stack,
                                                .type = writer_sample_type(writer, &heap),
                                                .weight = heap_block_weight(8 << 2 * block, 4096),
                                                .block = block,
                                                .block_size = 8 << 2 * block,
                                                .block_age_ns = block == 1 ? NS_PER_S : 0 });
    for (u32 op = HEAP_FREE; op < HEAP_OP_COUNT; op++)
        writer_heap_change(writer,
                           (struct heap_change){ (op + 2) * NS_PER_MS, op + 1, 3, process, op });
}

static void write_code(struct writer *writer)
{
    scoped(machine_code_free) struct machine_code code = { .machine = ELF_MACHINE, .elf_addr = 16 };
    code.path = interner_add_text(&code.texts, "work");
    buffer_add(&code.bytes, "\x90\x74\x05\xe8\x10\0\0\0\xeb\xf6\xc3", 11);
    vector_push(&code.sites, (struct code_site){ 0, code.path, code.path, 1 });
    vector_push(&code.sites, (struct code_site){ 1, code.path, code.path, 2 });
    vector_push(&code.runs, (struct code_note){ 1, 2 });
    vector_push(&code.callees, (struct code_note){ 3, code.path });
    writer_code(writer, &code);
}

static void write_recording(int fd)
{
    struct writer *writer = writer_new(fd, "seed", &(struct session){ .rate_hz = 1000 });
    process_id process = writer_process(writer, 0, &(struct process_row){ .pid = 100 });
    for (u32 tid = 100; tid <= 101; tid++)
        writer_thread(writer, 0, &(struct thread_row){ .process = process, .tid = tid });
    struct function_row function = { .name = writer_string(writer, "work") };
    function.module = writer_module(writer, (struct module_row){ .path = function.name });
    write_code(writer);
    struct frame_row frame = { .function = writer_function(writer, function) };
    stack_id stack = writer_stack(writer, 0, writer_frame(writer, frame));
    for (u32 i = 0; i < 8; i++)
        writer_sample(writer, &(struct sample){ .time_ns = i * NS_PER_MS,
                                                .elf_addr = 16 + i,
                                                .thread = 1 + i % 2,
                                                .stack = stack });
    sample_type_id type =
        writer_sample_type(writer, &(struct sample_type){ "faults", UNIT_COUNT, 5, false });
    writer_sample(
        writer,
        &(struct sample){ .thread = 1, .stack = stack, .type = type, .weight = 5, .elf_addr = 64 });
    write_zones(writer, 1, 2);
    write_heap(writer, process, stack);
    fuzz_check(fuzz_succeeded(writer_flush(writer, 9 * NS_PER_MS, (struct losses){ 0 }, true)));
    writer_free(writer);
}

// A recording with each kind of zone record and heap change, for each command.
void fuzz_seeds(void)
{
    struct fuzz_file written = fuzz_file_of((struct bytes){ 0 });
    write_recording(written.fd);
    scoped(buffer_free) struct buffer file = { 0 };
    fuzz_check(file_read(written.path, SIZE_MAX, &file));

    scoped(chunk_codec_free) struct chunk_codec codec = { 0 };
    scoped(buffer_free) struct buffer raw = { 0 };
    scoped(buffer_free) struct buffer seed = { 0 };
    vector_resize(&seed, 3);
    struct cursor in = cursor_at(buffer_bytes(&file), sizeof(struct file_header));
    for (struct chunk chunk; chunk_next(&in, &chunk) == CHUNK_OK;) {
        fuzz_check(chunk_decode(&codec, &chunk, &raw));
        buffer_add_byte(&seed, (u8)chunk.kind);
        buffer_add(&seed, raw.items, raw.count);
        buffer_add_text(&seed, SEPARATOR);
    }
    for (; seed.items[0] < 32; seed.items[0]++) {
        seed.items[1] = 0;
        fuzz_add_seed(buffer_bytes(&seed));
        seed.items[1] = (u8)(array_count(selections) - 1 - seed.items[0] % 4); // A memory measure.
        fuzz_add_seed(buffer_bytes(&seed));
    }
}

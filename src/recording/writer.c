#include "recording/writer.h"

#include "base/file.h"
#include "base/gzip.h"
#include "base/interner.h"
#include "base/scope.h"
#include "base/text.h"
#include "recording/sample_rows.h"

enum {
    INDEX_MAX_ROWS = 3 << 17, // Three quarters of a power of two: the map's fullest state.
    INDEX_MAX_STRING_BYTES = 16 << 20,
    NOTES_MAX_COUNT = 200,
};

struct table {
    struct rows pending;
    struct map index; // Row -> id, for the tables that are interned.
    u32 last_id;
    u64 last_time; // Of the last pending row, in the tables whose rows have steps.
    u64 last_block;
};

struct writer {
    int fd;
    char *name;
    struct error *failure;
    u64 bytes_written;
    struct chunk_codec codec;
    struct buffer raw;
    struct buffer encoded;

    struct interner strings;
    u32 string_base; // Added to the interner's ids, which start again when it is forgotten.
    u32 strings_encoded;
    size_t string_bytes;
    size_t pending_string_bytes;

    struct table tables[CHUNK_KIND_COUNT];
    struct buffer code; // The body of the next chunk of its kind.
    struct zone_writer *zones;
    u64 samples_end_ns;
    bool has_blocks;
};

static void encode_chunk(struct writer *writer, enum chunk_kind kind)
{
    if (!chunk_encode(&writer->codec, kind, buffer_bytes(&writer->raw), &writer->encoded) &&
        !writer->failure)
        writer->failure = error_new("cannot compress %s", writer->name);
    writer->raw.count = 0;
}

static void encode_strings(struct writer *writer)
{
    u32 first = writer->strings_encoded + 1;
    u32 end = interner_count(&writer->strings);
    if (first == end)
        return;
    buffer_add_varint(&writer->raw, writer->string_base + first);
    buffer_add_varint(&writer->raw, end - first);
    for (u32 id = first; id < end; id++) {
        struct bytes text = interner_bytes(&writer->strings, id);
        buffer_add_varint(&writer->raw, text.size);
        buffer_add(&writer->raw, text.data, text.size);
    }
    encode_chunk(writer, CHUNK_STRINGS);
    writer->strings_encoded = end - 1;
    writer->pending_string_bytes = 0;

    if (writer->string_bytes > INDEX_MAX_STRING_BYTES) {
        writer->string_base += end - 1;
        writer->strings_encoded = 0;
        writer->string_bytes = 0;
        interner_free(&writer->strings);
    }
}

static void encode_table(struct writer *writer, enum chunk_kind kind)
{
    struct table *table = &writer->tables[kind];
    if (!table->pending.cells.count)
        return;
    if (chunk_has_samples(kind))
        sample_rows_pack_addresses(&table->pending);
    rows_encode(&table->pending, &writer->raw);
    encode_chunk(writer, kind);
    table->pending.cells.count = 0;
    table->last_time = table->last_block = 0;
}

static void write_pending(struct writer *writer)
{
    encode_strings(writer);
    for (u32 kind = CHUNK_STRINGS + 1; kind < CHUNK_KIND_COUNT; kind++) {
        if (kind != CHUNK_PROGRESS && kind != CHUNK_REPLACEMENTS)
            encode_table(writer, kind);
    }
    if (writer->code.count) {
        buffer_add(&writer->raw, writer->code.items, writer->code.count);
        encode_chunk(writer, CHUNK_CODE);
        buffer_free(&writer->code);
    }
    if (!zone_writer_drain(writer->zones, &writer->encoded) && !writer->failure)
        writer->failure = error_new("cannot compress %s", writer->name);
    // These two tell a tail reader that the flush is whole.
    encode_table(writer, CHUNK_PROGRESS);
    encode_table(writer, CHUNK_REPLACEMENTS);

    if (text_ends_with(writer->name, ".gz") && !gzip_pack(&writer->encoded) && !writer->failure)
        writer->failure = error_new("cannot compress %s", writer->name);
    if (!writer->failure) {
        if (file_write_all(writer->fd, buffer_bytes(&writer->encoded)))
            writer->bytes_written += writer->encoded.count;
        else
            writer->failure = error_from_errno("cannot write %s", writer->name);
    }
    writer->encoded.count = 0;
}

static void spill_zones(void *writer)
{
    write_pending(writer);
}

// `id` is 0 for the tables whose rows are not numbered by position.
static void add_cells(struct writer *writer, enum chunk_kind kind, u32 id, const u64 *cells,
                      size_t count)
{
    struct rows *rows = &writer->tables[kind].pending;
    if (!rows->cells.count)
        rows->first_id = id;
    rows->columns = count;
    vector_reserve(&rows->cells, rows->cells.count + count);
    memcpy(rows->cells.items + rows->cells.count, cells, count * sizeof(*cells));
    rows->cells.count += count;
    if (rows->cells.count == ROWS_MAX_COUNT * count)
        write_pending(writer);
}

#define add_row(writer, kind, id, ...)                              \
    add_cells((writer), (kind), (id), (const u64[]){ __VA_ARGS__ }, \
              array_count(((const u64[]){ __VA_ARGS__ })))

// True if the row is new, and so has to be added.
static bool intern_row(struct writer *writer, enum chunk_kind kind, const void *row, u32 *id)
{
    struct table *table = &writer->tables[kind];
    if (table->index.count >= INDEX_MAX_ROWS)
        map_free(&table->index);
    bool added;
    u32 *known = map_insert(&table->index, row, &added);
    if (added)
        *known = ++table->last_id;
    *id = *known;
    return added;
}

void writer_session(struct writer *writer, const struct session *session)
{
    string_id engine = writer_string(writer, session->engine);
    string_id command = writer_string(writer, session->command);
    string_id host = writer_string(writer, session->host);
    string_id kernel = writer_string(writer, session->kernel);
    add_row(writer, CHUNK_SESSION, 0, session->rate_hz, session->start_unix_ns,
            session->start_monotonic_ns, session->cpu_count, engine, command, host, kernel,
            session->has_waits, file_identity(writer->fd), session->lacks_time);
}

static void writer_init(struct writer *writer, int fd, const char *name)
{
    *writer = (struct writer){ .fd = fd };
    writer->name = text_copy(name);
    writer->tables[CHUNK_MODULES].index = map_of(struct module_row, u32);
    writer->tables[CHUNK_FUNCTIONS].index = map_of(struct function_row, u32);
    writer->tables[CHUNK_FRAMES].index = map_of(struct frame_row, u32);
    writer->tables[CHUNK_STACKS].index = map_of(struct stack_row, u32);
    writer->tables[CHUNK_NOTES].index = map_of(u64, u32);
    writer->tables[CHUNK_ZONE_EVENTS].index = map_of(struct zone_event_row, u32);
    writer->tables[CHUNK_SCOPES].index = map_of(struct scope_row, u32);
    writer->tables[CHUNK_SAMPLE_TYPES].index = map_of(struct sample_type_row, u32);
    writer->zones = zone_writer_new(spill_zones, writer);
}

static void writer_begin(struct writer *writer, int fd, const char *name,
                         const struct session *session)
{
    writer_init(writer, fd, name);
    struct file_header header = { .version = RECORDING_VERSION };
    memcpy(header.magic, RECORDING_MAGIC, sizeof(header.magic));
    buffer_add(&writer->encoded, &header, sizeof(header));

    writer_session(writer, session);
}

struct writer *writer_new(int fd, const char *name, const struct session *session)
{
    struct writer *writer = alloc_new(struct writer);
    writer_begin(writer, fd, name, session);
    return writer;
}

struct writer *writer_continue(int fd, const char *name, string_id last_string,
                               module_id last_module)
{
    struct writer *writer = alloc_new(struct writer);
    writer_init(writer, fd, name);
    writer->string_base = last_string;
    writer->tables[CHUNK_MODULES].last_id = last_module;
    return writer;
}

static void writer_clear(struct writer *writer)
{
    for (size_t kind = 0; kind < CHUNK_KIND_COUNT; kind++) {
        vector_free(&writer->tables[kind].pending.cells);
        map_free(&writer->tables[kind].index);
    }
    interner_free(&writer->strings);
    zone_writer_free(writer->zones);
    chunk_codec_free(&writer->codec);
    buffer_free(&writer->raw);
    buffer_free(&writer->code);
    buffer_free(&writer->encoded);
    error_free(writer->failure);
    free(writer->name);
}

void writer_free(struct writer *writer)
{
    if (writer)
        writer_clear(writer);
    free(writer);
}

void writer_restart(struct writer *writer, int fd, const struct session *session)
{
    scoped(memory_free) char *name = take(writer->name);
    writer_clear(writer);
    writer_begin(writer, fd, name, session);
}

string_id writer_string(struct writer *writer, const char *text)
{
    if (!text || !*text)
        return 0;
    scoped(buffer_free) struct buffer room = { 0 };
    struct bytes kept = { (const u8 *)text, strnlen(text, STRING_MAX_SIZE + 1) };
    kept = text_cut(kept, STRING_MAX_SIZE, &room);
    size_t size = kept.size;
    u32 known_count = interner_count(&writer->strings);
    u32 index = interner_add(&writer->strings, kept.data, size);
    string_id id = writer->string_base + index;
    if (index == known_count) {
        writer->string_bytes += size;
        writer->pending_string_bytes += size;
        if (writer->pending_string_bytes > CHUNK_MAX_SIZE / 2 ||
            index - writer->strings_encoded == ROWS_MAX_COUNT)
            write_pending(writer);
    }
    return id;
}

module_id writer_module(struct writer *writer, struct module_row module)
{
    module_id id;
    if (intern_row(writer, CHUNK_MODULES, &module, &id))
        add_row(writer, CHUNK_MODULES, id, module.path, module.build_id);
    return id;
}

function_id writer_function(struct writer *writer, struct function_row function)
{
    function_id id;
    if (intern_row(writer, CHUNK_FUNCTIONS, &function, &id))
        add_row(writer, CHUNK_FUNCTIONS, id, function.kind, function.flags, function.name,
                function.file, function.short_file, function.first_line, function.module,
                function.source, function.signature, function.variant, function.revision,
                function.language);
    return id;
}

frame_id writer_frame(struct writer *writer, struct frame_row frame)
{
    frame_id id;
    if (intern_row(writer, CHUNK_FRAMES, &frame, &id))
        add_row(writer, CHUNK_FRAMES, id, frame.function, frame.file, frame.line, frame.flags, 0);
    return id;
}

frame_id writer_frame_at(struct writer *writer, function_id function, u64 elf_addr)
{
    frame_id id = ++writer->tables[CHUNK_FRAMES].last_id;
    add_row(writer, CHUNK_FRAMES, id, function, 0, 0, 0, elf_addr);
    return id;
}

frame_id writer_draft_frame(struct writer *writer, struct frame_row frame)
{
    frame_id id = ++writer->tables[CHUNK_FRAMES].last_id;
    add_row(writer, CHUNK_FRAMES, id, frame.function, frame.file, frame.line, frame.flags, 0);
    return id;
}

void writer_replace_frame(struct writer *writer, frame_id draft, frame_id replacement)
{
    add_row(writer, CHUNK_REPLACEMENTS, 0, draft, replacement);
}

stack_id writer_stack(struct writer *writer, stack_id parent, frame_id frame)
{
    stack_id id;
    if (intern_row(writer, CHUNK_STACKS, &(struct stack_row){ parent, frame }, &id))
        add_row(writer, CHUNK_STACKS, id, id - parent, frame);
    return id;
}

process_id writer_process(struct writer *writer, process_id id, const struct process_row *process)
{
    id = id ? id : ++writer->tables[CHUNK_PROCESSES].last_id;
    add_row(writer, CHUNK_PROCESSES, 0, id, process->pid, process->ppid, process->inner_pid,
            process->exe, process->program, process->command, process->runtime, process->container,
            process->start_ns, process->end_ns, process->file_uid, process->identity,
            process->argument_breaks, process->service, process->container_name, process->pod,
            process->pod_namespace);
    return id;
}

thread_id writer_thread(struct writer *writer, thread_id id, const struct thread_row *thread)
{
    id = id ? id : ++writer->tables[CHUNK_THREADS].last_id;
    add_row(writer, CHUNK_THREADS, 0, id, thread->process, thread->tid, thread->inner_tid,
            thread->name, thread->pthread_id, thread->start_ns, thread->end_ns);
    return id;
}

sample_type_id writer_sample_type(struct writer *writer, const struct sample_type *type)
{
    struct sample_type_row row = { writer_string(writer, type->name), type->unit, type->period,
                                   type->is_heap ? HEAP_ALLOCATED : HEAP_NONE };
    sample_type_id id;
    if (intern_row(writer, CHUNK_SAMPLE_TYPES, &row, &id))
        add_row(writer, CHUNK_SAMPLE_TYPES, id, row.name, row.unit, row.period, row.heap);
    return id;
}

static u64 step_to(struct table *table, u64 time)
{
    u64 step = zigzag_encode((s64)(time - table->last_time));
    table->last_time = time;
    return step;
}

void writer_sample(struct writer *writer, const struct sample *sample)
{
    enum chunk_kind kind = sample->is_provisional ? CHUNK_PROVISIONAL_SAMPLES : CHUNK_SAMPLES;
    u64 weight = sample->weight;
    if (sample->type)
        kind = sample->is_provisional ? CHUNK_PROVISIONAL_TYPED_SAMPLES : CHUNK_TYPED_SAMPLES;
    else if (weight)
        weight = max_u64((weight + NS_PER_US / 2) / NS_PER_US, 1);
    writer->samples_end_ns = max_u64(writer->samples_end_ns, sample->time_ns + 1);
    writer->has_blocks |= sample->block != 0;
    u64 step = step_to(&writer->tables[kind], sample->time_ns / NS_PER_US);
    u64 age_us = (sample->block_age_ns + NS_PER_US - 1) / NS_PER_US;
    const u64 cells[SAMPLE_COLUMN_COUNT] = { step,
                                             sample->thread,
                                             sample->stack,
                                             sample->cpu,
                                             sample->end,
                                             sample->managed,
                                             sample->gil,
                                             sample->state_match,
                                             sample->pthread_match,
                                             weight,
                                             sample->state,
                                             sample->waker_kind,
                                             sample->waker,
                                             sample->task,
                                             sample->suspended_tasks,
                                             sample->scope,
                                             sample->elf_addr,
                                             sample->type,
                                             sample->type ? sample->block : sample->futex,
                                             sample->block_size,
                                             age_us };
    add_cells(writer, kind, 0, cells, sample->type ? SAMPLE_COLUMN_COUNT : SAMPLE_BLOCK_SIZE);
}

void writer_heap_change(struct writer *writer, struct heap_change change)
{
    struct table *table = &writer->tables[CHUNK_HEAP_CHANGES];
    writer->samples_end_ns = max_u64(writer->samples_end_ns, change.time_ns + 1);
    u64 step = step_to(table, change.time_ns / NS_PER_US);
    u64 block_step = change.block ? zigzag_encode((s64)(change.block - table->last_block)) : 0;
    table->last_block = change.block ?: table->last_block;
    add_row(writer, CHUNK_HEAP_CHANGES, 0, step, change.process, change.op, block_step,
            change.value);
}

void writer_rss(struct writer *writer, const struct rss_reading *reading)
{
    u64 step = step_to(&writer->tables[CHUNK_RSS], reading->time_ns / NS_PER_US);
    add_row(writer, CHUNK_RSS, 0, step, reading->process, reading->anonymous_bytes >> 10,
            reading->file_bytes >> 10, reading->swap_bytes >> 10, reading->high_water_bytes >> 10,
            reading->flags);
}

void writer_code(struct writer *writer, const struct machine_code *code)
{
    machine_code_encode(code, &writer->code);
    if (writer->code.count > CHUNK_MAX_SIZE / 2)
        write_pending(writer);
}

struct zone_writer *writer_zones(struct writer *writer)
{
    return writer->zones;
}

zone_event_id writer_zone_event(struct writer *writer, struct zone_event_row event)
{
    zone_event_id id;
    if (intern_row(writer, CHUNK_ZONE_EVENTS, &event, &id))
        add_row(writer, CHUNK_ZONE_EVENTS, id, event.subsystem, event.name, event.function,
                event.file, event.line, event.color);
    return id;
}

scope_id writer_scope(struct writer *writer, struct scope_row scope)
{
    scope_id id;
    if (intern_row(writer, CHUNK_SCOPES, &scope, &id))
        add_row(writer, CHUNK_SCOPES, id, scope.parent, scope.event, scope.label_name,
                scope.label_value);
    return id;
}

void writer_zone_range(struct writer *writer, struct zone_range range)
{
    u64 step = step_to(&writer->tables[CHUNK_ZONE_RANGES], range.start_ns);
    add_row(writer, CHUNK_ZONE_RANGES, 0, step, range.end_ns - range.start_ns, range.thread,
            range.event);
}

void writer_note(struct writer *writer, const char *text)
{
    u64 hash = text_hash(text);
    u32 number;
    if (writer->tables[CHUNK_NOTES].last_id > NOTES_MAX_COUNT ||
        !intern_row(writer, CHUNK_NOTES, &hash, &number))
        return;
    string_id note =
        writer_string(writer, number > NOTES_MAX_COUNT ? "further warnings were dropped" : text);
    add_row(writer, CHUNK_NOTES, 0, note);
}

struct error *writer_flush(struct writer *writer, u64 elapsed_ns, struct losses losses,
                           bool finished)
{
    add_row(writer, CHUNK_PROGRESS, 0, elapsed_ns, losses.samples, losses.events, finished,
            losses.zones);
    return writer_flush_rows(writer);
}

struct error *writer_flush_rows(struct writer *writer)
{
    write_pending(writer);
    if (!writer->failure)
        return NULL;
    struct error *copy = error_new("%s", writer->failure->message);
    copy->code = writer->failure->code;
    return copy;
}

u64 writer_bytes_written(const struct writer *writer)
{
    return writer->bytes_written;
}

bool writer_has_blocks(const struct writer *writer)
{
    return writer->has_blocks;
}

u64 writer_samples_end_ns(const struct writer *writer)
{
    return writer->samples_end_ns;
}

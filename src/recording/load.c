#include "recording/load.h"

#include "base/scope.h"
#include "base/text.h"
#include "recording/heap_rows.h"
#include "recording/merge_rows.h"
#include "recording/zone_stream.h"

// What a file's tables may unpack to, at first and for each byte of the file. Deep recursion makes
// the densest rows that are real, at about a hundred to the byte.
enum { FREE_ROWS = 2 << 20, ROWS_PER_BYTE = 128, FREE_TEXT = 128 << 20, TEXT_PER_BYTE = 128 };

struct loader {
    struct recording *recording;
    struct tables *tables;
    struct recording_file *file;
    bool in_parts;
    u64 row_count, text_size; // So far.
    struct id_map module_ids, frame_ids;
    struct map replacements; // A frame's id in the file -> the merged frame that it stands for.
    vector(struct chunk) stack_chunks;
    u64 range_ns;      // The start of the chunk's range before.
    u32_vector depths; // By merged stack id.
    struct chunk_codec codec;
    struct buffer raw;
    struct buffer text;
    struct rows rows;
};

struct loader *loader_new(struct recording *recording, struct recording_file *file, bool in_parts)
{
    struct loader *loader = alloc_new(struct loader);
    loader->recording = recording;
    loader->tables = &recording->tables;
    loader->file = file;
    loader->replacements = map_of(u64, frame_id);
    loader->in_parts = in_parts;
    file->process_ids = map_of(u64, process_id);
    file->thread_ids = map_of(u64, thread_id);
    return loader;
}

void loader_close(struct loader *loader)
{
    id_map_free(&loader->module_ids);
    id_map_free(&loader->frame_ids);
    map_free(&loader->replacements);
    vector_free(&loader->stack_chunks);
    vector_free(&loader->depths);
    chunk_codec_free(&loader->codec);
    buffer_free(&loader->raw);
    buffer_free(&loader->text);
    vector_free(&loader->rows.cells);
    free(loader);
}

static string_id string_of(struct loader *loader, u64 file_id)
{
    return id_map_get(&loader->file->string_ids, file_id, 0);
}

static frame_id lost_frame(struct loader *loader)
{
    return tables_add_named_frame(loader->tables, FUNCTION_NATIVE, FUNCTION_LOST, "[lost symbol]",
                                  0);
}

static stack_id damaged_stack(struct loader *loader)
{
    frame_id mark = tables_add_named_frame(loader->tables, FUNCTION_MARK, 0, "[stack error]", 0);
    return tables_add_stack(loader->tables, 0, mark);
}

static bool load_strings(struct loader *loader)
{
    struct cursor in = cursor_over(buffer_bytes(&loader->raw));
    u64 first_id = cursor_varint(&in);
    u64 count = cursor_varint(&in);
    if (count > ROWS_MAX_COUNT)
        return false;
    loader->row_count += count;
    loader->text_size += loader->raw.count;
    for (u64 i = 0; i < count; i++) {
        struct bytes raw = cursor_bytes(&in, cursor_varint(&in));
        if (in.failed || raw.size > STRING_MAX_SIZE)
            return false;
        loader->text.count = 0;
        text_add_utf8(&loader->text, raw);
        id_map_add(&loader->file->string_ids, first_id + i,
                   interner_add(&loader->tables->strings, loader->text.items, loader->text.count));
    }
    return !in.failed;
}

static void load_session(struct loader *loader, u64 id, const u64 *row)
{
    struct recording_file *file = loader->file;
    file->rate_hz = (u32)min_u64(row[0], NS_PER_S);
    file->start_unix_ns = min_u64(row[1], 2 * TIME_MAX_NS);
    file->start_monotonic_ns = row[2];
    file->cpu_count = (u32)row[3];
    file->engine = string_of(loader, row[4]);
    file->command = string_of(loader, row[5]);
    file->host = string_of(loader, row[6]);
    file->kernel = string_of(loader, row[7]);
    file->has_waits = row[8];
    file->is_original = row[BIRTHMARK_COLUMN] && row[BIRTHMARK_COLUMN] == file->identity;
    file->lacks_time = row[10];
}

static void load_module(struct loader *loader, u64 id, const u64 *row)
{
    struct module_row module = { string_of(loader, row[0]), string_of(loader, row[1]) };
    id_map_add(&loader->module_ids, id, tables_add_module(loader->tables, module));
}

static void note_language(string_id *so_far, string_id language)
{
    *so_far = !*so_far || *so_far == language ? language : SEVERAL_LANGUAGES;
}

static void load_function(struct loader *loader, u64 id, const u64 *row)
{
    struct function_row function = {
        .kind = row[0] < FUNCTION_ROOT ? (u32)row[0] : FUNCTION_NATIVE,
        .flags = (u32)row[1],
        .name = string_of(loader, row[2]),
        .file = string_of(loader, row[3]),
        .short_file = string_of(loader, row[4]),
        .first_line = (u32)row[5],
        .module = id_map_get(&loader->module_ids, row[6], 0),
        .source = string_of(loader, row[7]),
        .signature = string_of(loader, row[8]),
        .variant = (u32)row[9],
        .revision = (u32)row[10],
    };
    if (function.kind == FUNCTION_MANAGED) {
        function.language =
            row[11] ? string_of(loader, row[11])
                    : interner_add_text(&loader->tables->strings, LANGUAGE_OF_FIRST_FILES);
        note_language(&loader->recording->function_language, function.language);
    }
    if (function.name)
        id_map_add(&loader->file->function_ids, id, tables_add_function(loader->tables, function));
}

static void load_frame(struct loader *loader, u64 id, const u64 *row)
{
    struct frame_row frame = {
        .function = id_map_get(&loader->file->function_ids, row[0], 0),
        .file = string_of(loader, row[1]),
        .line = (u32)row[2],
        .flags = (u32)row[3],
    };
    if (!frame.function)
        return;
    frame_id added = (u32)loader->tables->frames.count;
    if (loader->in_parts)
        vector_push(&loader->tables->frames, frame);
    else
        added = tables_add_frame(loader->tables, frame);
    id_map_add(&loader->frame_ids, id, added);
}

static void load_replacement(struct loader *loader, u64 id, const u64 *row)
{
    frame_id frame = id_map_get(&loader->frame_ids, row[1], 0);
    frame_id draft = id_map_get(&loader->frame_ids, row[0], 0);
    if (frame && draft && loader->in_parts)
        loader->tables->frames.items[draft] = loader->tables->frames.items[frame];
    else if (frame)
        *(frame_id *)map_insert(&loader->replacements, &row[0], NULL) = frame;
}

static void load_stack(struct loader *loader, u64 id, const u64 *row)
{
    stack_id parent = id_map_get(&loader->file->stack_ids, id - row[0], UINT32_MAX);
    if (parent == UINT32_MAX)
        parent = damaged_stack(loader);
    const frame_id *replaced = map_find(&loader->replacements, &row[1]);
    frame_id frame = replaced ? *replaced : id_map_get(&loader->frame_ids, row[1], 0);

    vector_resize(&loader->depths, loader->tables->stacks.count + 1);
    u32 depth = loader->depths.items[parent];
    stack_id stack = parent;
    if (depth == STACK_MAX_DEPTH)
        frame = tables_add_named_frame(loader->tables, FUNCTION_MARK, 0, "[truncated stack]", 0);
    if (depth <= STACK_MAX_DEPTH) {
        stack = tables_add_stack(loader->tables, parent, frame ? frame : lost_frame(loader));
        loader->depths.items[stack] = depth + 1;
    }
    id_map_add(&loader->file->stack_ids, id, stack);
}

static process_id process_of(struct loader *loader, u64 file_id)
{
    process_id *id = map_insert(&loader->file->process_ids, &file_id, NULL);
    if (!*id) {
        *id = (u32)loader->recording->processes.count;
        vector_push(&loader->recording->processes, (struct process_row){ 0 });
    }
    return *id;
}

// A process whose managed frames could never be read has only this to tell its language.
static void note_runtimes(struct loader *loader, string_id runtimes)
{
    scoped(memory_free) char *text = text_copy(tables_text(loader->tables, runtimes));
    for (char *rest = text, *title; (title = strsep(&rest, ","));) {
        title += *title == ' ';
        const char *name = strsep(&title, " ");
        if (title && language_has_frames(name))
            note_language(&loader->recording->runtime_language,
                          interner_add_text(&loader->tables->strings, name));
    }
}

static void load_process(struct loader *loader, u64 id, const u64 *row)
{
    struct recording *recording = loader->recording;
    struct process_row process = {
        .pid = (u32)row[1],
        .ppid = (u32)row[2],
        .inner_pid = (u32)row[3],
        .exe = string_of(loader, row[4]),
        .program = string_of(loader, row[5]),
        .command = string_of(loader, row[6]),
        .runtime = string_of(loader, row[7]),
        .container = string_of(loader, row[8]),
        .start_ns = min_u64(row[9], TIME_MAX_NS),
        .end_ns = min_u64(row[10], TIME_MAX_NS),
        .file_uid = (u32)row[11],
        .has_ended = row[10],
        .whole_command = string_of(loader, row[6]),
        .owner_uid = loader->file->owner_uid,
        .is_original = loader->file->is_original,
        .identity = row[12],
        .argument_breaks = row[13],
        .service = string_of(loader, row[14]),
        .container_name = string_of(loader, row[15]),
        .pod = string_of(loader, row[16]),
        .pod_namespace = string_of(loader, row[17]),
    };
    note_runtimes(loader, process.runtime);
    process_id *known = map_insert(&loader->file->process_ids, &row[0], NULL);
    if (!*known)
        *known = merge_rows_find_process(recording, &process, (u32)recording->processes.count);
    merge_rows_set_process(recording, loader->file, process_of(loader, row[0]), process);
}

static void load_thread(struct loader *loader, u64 id, const u64 *row)
{
    struct recording *recording = loader->recording;
    struct thread_row thread = {
        .process = process_of(loader, row[1]),
        .tid = (u32)row[2],
        .inner_tid = (u32)row[3],
        .name = string_of(loader, row[4]),
        .pthread_id = row[5],
        .start_ns = min_u64(row[6], TIME_MAX_NS),
        .end_ns = min_u64(row[7], TIME_MAX_NS),
    };
    thread_id *merged = map_insert(&loader->file->thread_ids, &row[0], NULL);
    if (!*merged)
        *merged = merge_rows_find_thread(recording, &thread, (u32)recording->threads.count);
    if (!*merged) {
        *merged = (u32)recording->threads.count;
        vector_push(&recording->threads, (struct thread_row){ 0 });
    }
    merge_rows_set_thread(recording, loader->file, *merged, thread);
}

static void load_note(struct loader *loader, u64 id, const u64 *row)
{
    string_id note = string_of(loader, row[0]);
    if (note)
        vector_push(&loader->recording->notes, note);
}

static void load_progress(struct loader *loader, u64 id, const u64 *row)
{
    loader->file->duration_ns = min_u64(row[0], TIME_MAX_NS);
    loader->file->losses = (struct losses){ .samples = row[1], .events = row[2], .zones = row[4] };
    loader->file->finished = row[3];
}

static zone_event_id lost_event(struct loader *loader)
{
    struct zones *zones = &loader->recording->zones;
    if (!zones->lost_event) {
        string_id name = interner_add_text(&loader->tables->strings, "[lost symbol]");
        zones->lost_event = zones_add_event(zones, (struct zone_event_row){ .name = name });
    }
    return zones->lost_event;
}

static void load_zone_event(struct loader *loader, u64 id, const u64 *row)
{
    struct zone_event_row event = {
        .subsystem = string_of(loader, row[0]),
        .name = row[1] ? string_of(loader, row[1])
                       : interner_add_text(&loader->tables->strings, "[no name]"),
        .function = string_of(loader, row[2]),
        .file = string_of(loader, row[3]),
        .line = (u32)row[4],
        .color = row[5] & 0xffffff,
    };
    if (event.name)
        id_map_add(&loader->file->zone_event_ids, id,
                   zones_add_event(&loader->recording->zones, event));
}

static void load_zone_range(struct loader *loader, u64 id, const u64 *row)
{
    loader->range_ns += (u64)zigzag_decode(row[0]);
    const thread_id *thread = map_find(&loader->file->thread_ids, &row[2]);
    if (!thread)
        return;
    zone_event_id event = id_map_get(&loader->file->zone_event_ids, row[3], 0);
    u64 start_ns = min_u64(loader->range_ns, TIME_MAX_NS);
    struct zone_range range = { *thread, event ? event : lost_event(loader), start_ns,
                                start_ns + min_u64(row[1], TIME_MAX_NS - start_ns) };
    vector_push(&loader->recording->zones.ranges, range);
    loader->recording->zones.count++;
}

static void load_scope(struct loader *loader, u64 id, const u64 *row)
{
    struct recording_file *file = loader->file;
    struct scope_row scope = { .parent = id_map_get(&file->scope_ids, row[0], 0) };
    if (row[1]) {
        scope.event = id_map_get(&file->zone_event_ids, row[1], 0) ?: lost_event(loader);
    } else {
        scope.label_name = string_of(loader, row[2]);
        scope.label_value = string_of(loader, row[3]);
    }
    bool adds = scope.event || (scope.label_name && scope.label_value);
    id_map_add(&file->scope_ids, id,
               adds ? zones_add_scope(&loader->recording->zones, scope) : scope.parent);
}

// Types that have lost their names must not add up under one.
static string_id name_of_type(struct loader *loader, u64 file_id)
{
    string_id name = string_of(loader, file_id);
    if (name)
        return name;
    scoped(memory_free) char *text =
        text_format("unknown-%zu", loader->recording->sample_types.count);
    return interner_add_text(&loader->tables->strings, text);
}

static sample_type_id merge_type(struct recording *recording, struct sample_type_row type)
{
    u32 key[] = { type.name, type.unit, (u32)type.heap };
    sample_type_id *merged = map_insert(&recording->sample_type_ids, key, NULL);
    if (!*merged) {
        *merged = (u32)recording->sample_types.count;
        vector_push(&recording->sample_types, type);
    } else if (recording->sample_types.items[*merged].period != type.period) {
        recording->sample_types.items[*merged].period = 0;
    }
    return *merged;
}

static sample_type_id merge_heap_types(struct recording *recording, u64 mean_interval)
{
    for (enum heap_measure heap = HEAP_ALLOCATED; heap <= HEAP_LIVE; heap++) {
        struct sample_type_row type = {
            .name = interner_add_text(&recording->tables.strings, heap_measure_name(heap)),
            .unit = heap == HEAP_ALLOCATIONS ? UNIT_COUNT : UNIT_BYTES,
            .period = heap == HEAP_ALLOCATIONS ? 0 : mean_interval,
            .heap = heap,
        };
        recording->heap_types[heap] = merge_type(recording, type);
    }
    return recording->heap_types[HEAP_ALLOCATED];
}

static void load_sample_type(struct loader *loader, u64 id, const u64 *row)
{
    struct sample_type_row type = {
        .name = name_of_type(loader, row[0]),
        .unit = row[1] <= UNIT_LAST ? (u32)row[1] : UNIT_COUNT,
        .period = min_u64(row[2], TIME_MAX_NS),
    };
    id_map_add(&loader->file->type_ids, id,
               row[3] == HEAP_ALLOCATED ? merge_heap_types(loader->recording, type.period)
                                        : merge_type(loader->recording, type));
}

// Only what its header says is kept. Records of a thread that is not known cannot be placed.
static bool load_zones(struct loader *loader, const struct chunk *chunk)
{
    struct zones *zones = &loader->recording->zones;
    struct zone_chunk_layout layout;
    if (!zone_chunk_parse(buffer_bytes(&loader->raw), &layout))
        return false;
    const thread_id *thread = map_find(&loader->file->thread_ids, &layout.thread);
    if (!thread)
        return false;
    lost_event(loader);
    vector_push(&zones->chunks, (struct zone_chunk){ *chunk, *thread, loader->file->number,
                                                     loader->file->damaged_chunks, layout.first_ns,
                                                     layout.last_ns, zones->chunks.count });
    zones->count += layout.zones;
    return true;
}

bool loader_add_chunk(struct loader *loader, const struct chunk *chunk)
{
    static void (*const load_row[CHUNK_KIND_COUNT])(struct loader *, u64, const u64 *) = {
        [CHUNK_SESSION] = load_session,        [CHUNK_MODULES] = load_module,
        [CHUNK_FUNCTIONS] = load_function,     [CHUNK_FRAMES] = load_frame,
        [CHUNK_STACKS] = load_stack,           [CHUNK_PROCESSES] = load_process,
        [CHUNK_THREADS] = load_thread,         [CHUNK_NOTES] = load_note,
        [CHUNK_PROGRESS] = load_progress,      [CHUNK_REPLACEMENTS] = load_replacement,
        [CHUNK_ZONE_EVENTS] = load_zone_event, [CHUNK_ZONE_RANGES] = load_zone_range,
        [CHUNK_SCOPES] = load_scope,           [CHUNK_SAMPLE_TYPES] = load_sample_type,
    };

    if (!chunk->kind || chunk->kind >= CHUNK_KIND_COUNT)
        return true; // From a later release.
    if (loader->in_parts && chunk->kind >= CHUNK_ZONE_EVENTS && chunk->kind != CHUNK_SAMPLE_TYPES &&
        chunk->kind != CHUNK_TYPED_SAMPLES && chunk->kind != CHUNK_HEAP_CHANGES)
        return true;
    if (chunk_has_samples(chunk->kind) || chunk->kind == CHUNK_HEAP_CHANGES) {
        loader->file->has_provisional |= chunk_has_provisional_samples(chunk->kind);
        vector_push(&loader->file->sample_chunks, *chunk);
        return true;
    }
    if (chunk->kind == CHUNK_RSS) {
        vector_push(&loader->file->rss_chunks, *chunk);
        return true;
    }
    if (chunk->kind == CHUNK_CODE) {
        vector_push(&loader->file->code_chunks, *chunk);
        return true;
    }
    if (!load_row[chunk->kind] && chunk->kind != CHUNK_STRINGS && chunk->kind != CHUNK_ZONES)
        return true; // A kind that is not in use.
    if (!chunk_decode(&loader->codec, chunk, &loader->raw))
        return false;
    if (chunk->kind == CHUNK_STRINGS)
        return load_strings(loader);
    if (chunk->kind == CHUNK_ZONES)
        return load_zones(loader, chunk);
    loader->range_ns = 0;
    if (!rows_decode(buffer_bytes(&loader->raw), &loader->rows))
        return false;
    loader->row_count += rows_count(&loader->rows);
    for (size_t i = 0; i < rows_count(&loader->rows); i++)
        load_row[chunk->kind](loader, loader->rows.first_id + i, rows_at(&loader->rows, i));
    return true;
}

static bool is_plausible(const struct loader *loader)
{
    u64 size = loader->file->mapped.size, siblings = loader->file->siblings;
    return loader->row_count <= FREE_ROWS / siblings + ROWS_PER_BYTE * size &&
           loader->text_size <= FREE_TEXT / siblings + TEXT_PER_BYTE * size;
}

// False if it gave up on the file for what it unpacks to.
static bool load_chunks(struct loader *loader)
{
    struct recording_file *file = loader->file;
    struct cursor in = cursor_at(file->mapped, sizeof(struct file_header));
    size_t budget = CHUNK_SEARCH_BUDGET + 4 * file->mapped.size;
    struct chunk chunk;
    for (enum chunk_status status;
         (status = chunk_next_within(&in, &chunk, &budget)) != CHUNK_END;) {
        if (!is_plausible(loader))
            return false;
        if (status == CHUNK_OK && chunk.kind == CHUNK_STACKS)
            vector_push(&loader->stack_chunks, chunk); // Their frames may yet be replaced.
        else if (status == CHUNK_CORRUPT ||
                 (status == CHUNK_OK && !loader_add_chunk(loader, &chunk)))
            file->damaged_chunks++;
    }
    for (size_t i = 0; i < loader->stack_chunks.count && is_plausible(loader); i++)
        file->damaged_chunks += !loader_add_chunk(loader, &loader->stack_chunks.items[i]);
    return is_plausible(loader);
}

struct error *recording_load_file(struct recording *recording, struct recording_file *file)
{
    struct loader *loader = loader_new(recording, file, false);
    if (!load_chunks(loader)) {
        loader_close(loader);
        return error_new("%s unpacks to far more than any real recording of its size", file->path);
    }
    if (file->damaged_chunks) {
        recording->damaged_stack = damaged_stack(loader);
        recording->damaged_thread = (u32)recording->threads.count;
        struct thread_row unknown = {
            .process = process_of(loader, 0),
            .name = interner_add_text(&recording->tables.strings, "unknown"),
        };
        vector_push(&recording->threads, unknown);
    }
    loader_close(loader);
    return NULL;
}

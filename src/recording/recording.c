#include "recording/recording.h"

#include <errno.h>

#include "base/scope.h"
#include "base/text.h"
#include "recording/gather.h"
#include "recording/load.h"
#include "recording/merge_rows.h"

enum { FALLBACK_RATE_HZ = 999 }; // For a file whose session chunk is damaged.

#define FILE_ID_MAPS(file)                                                                       \
    {                                                                                            \
        &(file)->string_ids, &(file)->function_ids, &(file)->stack_ids, &(file)->zone_event_ids, \
            &(file)->scope_ids, &(file)->type_ids                                                \
    }

// The processes, threads and ranges that one file added.
struct file_rows {
    size_t first_process, end_process;
    size_t first_thread, end_thread;
    size_t first_range, end_range;
};

typedef vector(struct file_rows) file_rows_vector;

static void *spill_items(struct spill_file *spill_file, void *items, size_t size)
{
    void *kept = spill_file_keep(spill_file, items, size);
    free(items);
    return kept;
}

static void spill_ids(struct spill_file *spill_file, struct id_map *map)
{
    map->runs.items =
        spill_items(spill_file, map->runs.items, map->runs.count * sizeof(struct id_run));
    map->ids.items = spill_items(spill_file, map->ids.items, map->ids.count * sizeof(u32));
}

static void spill_map(struct spill_file *spill_file, struct map *map)
{
    map->slots = spill_items(spill_file, map->slots, map->capacity * map->slot_size);
}

// Each of an agent's files has most stacks anew, so what translates their ids grows with the files.
static void spill_file(struct spill_file *spill_file, struct recording_file *file)
{
    struct id_map *maps[] = FILE_ID_MAPS(file);
    for (size_t i = 0; i < array_count(maps); i++)
        spill_ids(spill_file, maps[i]);
    spill_map(spill_file, &file->process_ids);
    spill_map(spill_file, &file->thread_ids);
    file->rss_chunks.items = spill_items(spill_file, file->rss_chunks.items,
                                         file->rss_chunks.count * sizeof(struct chunk));
    file->code_chunks.items = spill_items(spill_file, file->code_chunks.items,
                                          file->code_chunks.count * sizeof(struct chunk));
    file->sample_chunks.items = spill_items(spill_file, file->sample_chunks.items,
                                            file->sample_chunks.count * sizeof(struct chunk));
    file->is_spilled = true;
}

void recording_release_file(const struct recording *recording, const struct recording_file *file)
{
    if (!file->is_spilled)
        return;
    volume_release(&recording->spill_file,
                   &(struct volume){ .bytes = file->mapped, .is_mapped = file->is_in_own_file });
    // The first and the last that were spilled.
    spill_file_release(&recording->spill_file, file->string_ids.runs.items);
    spill_file_release(&recording->spill_file, file->sample_chunks.items);
}

static struct error *add_file(struct recording *recording, struct volume *volume,
                              file_rows_vector *rows)
{
    struct file_rows added = {
        .first_range = recording->zones.ranges.count,
        .first_process = recording->processes.count,
        .first_thread = recording->threads.count,
    };
    vector_push(&recording->files, (struct recording_file){
                                       .path = take(volume->path),
                                       .mapped = volume->bytes,
                                       .is_in_own_file = volume->is_mapped,
                                       .has_bad_gzip = volume->has_bad_gzip,
                                       .siblings = volume->siblings,
                                       .owner_uid = volume->owner_uid,
                                       .identity = volume->identity,
                                       .format_version = volume->format_version,
                                       .number = (u32)rows->count,
                                       .first_process = added.first_process,
                                       .first_thread = added.first_thread,
                                   });
    struct recording_file *file = &vector_last(&recording->files);
    struct error *err = recording_load_file(recording, file);
    merge_rows_end_file(recording, file);
    spill_file(&recording->spill_file, file);
    recording_release_file(recording, file);
    added.end_process = recording->processes.count;
    added.end_thread = recording->threads.count;
    added.end_range = recording->zones.ranges.count;
    vector_push(rows, added);
    return err;
}

static void drop_repeated_notes(struct recording *recording)
{
    scoped(map_free) struct map seen = map_of(string_id, bool);
    size_t kept = 0;
    for (size_t i = 0; i < recording->notes.count; i++) {
        bool added;
        map_insert(&seen, &recording->notes.items[i], &added);
        if (added)
            recording->notes.items[kept++] = recording->notes.items[i];
    }
    recording->notes.count = kept;
}

static void place_span(const struct recording_file *file, u64 *start_ns, u64 *end_ns)
{
    *end_ns = max_u64(*start_ns, *end_ns ? *end_ns : file->duration_ns) + file->offset_ns;
    *start_ns += file->offset_ns;
}

static void add_note(struct recording *recording, char *owned_text)
{
    scoped(buffer_free) struct buffer text = { 0 };
    text_add_utf8(&text, (struct bytes){ (const u8 *)owned_text, strlen(owned_text) });
    vector_push(&recording->notes,
                interner_add(&recording->tables.strings, text.items, text.count));
    free(owned_text);
}

// Puts a file on the common time axis and adds it to the totals.
static void place_file(struct recording *recording, struct recording_file *file,
                       struct file_rows rows)
{
    if (file->start_unix_ns)
        file->offset_ns = file->start_unix_ns - recording->start_unix_ns;
    for (size_t i = rows.first_process; i < rows.end_process; i++)
        place_span(file, &recording->processes.items[i].start_ns,
                   &recording->processes.items[i].end_ns);
    for (size_t i = rows.first_thread; i < rows.end_thread; i++)
        place_span(file, &recording->threads.items[i].start_ns,
                   &recording->threads.items[i].end_ns);
    for (size_t i = rows.first_range; i < rows.end_range; i++) {
        recording->zones.ranges.items[i].start_ns += file->offset_ns;
        recording->zones.ranges.items[i].end_ns += file->offset_ns;
    }

    recording->duration_ns = max_u64(recording->duration_ns, file->offset_ns + file->duration_ns);
    recording->losses.samples += file->losses.samples;
    recording->losses.events += file->losses.events;
    recording->losses.zones += file->losses.zones;

    if (file->damaged_chunks)
        add_note(recording,
                 text_format("%s has %u damaged chunk%s; the rest of it was read", file->path,
                             file->damaged_chunks, text_plural(file->damaged_chunks)));
    if (!file->finished && file->has_bad_gzip)
        add_note(recording,
                 text_format("%s has damaged gzip data; it was read up to there", file->path));
    else if (!file->finished)
        add_note(recording,
                 text_format("%s was not finished; it ends at its last flush", file->path));
    if (!file->rate_hz && file->lacks_time) {
        file->rate_hz = FALLBACK_RATE_HZ;
    } else if (!file->rate_hz) {
        file->rate_hz = FALLBACK_RATE_HZ;
        add_note(recording, text_format("%s has lost its sampling rate; times assume %u Hz",
                                        file->path, file->rate_hz));
    }
}

static int compare_starts(const void *a, const void *b)
{
    return compare_u64(((const struct recording_file *)a)->offset_ns,
                       ((const struct recording_file *)b)->offset_ns);
}

// The files have been sorted since their chunks were loaded.
static void place_zones(struct recording *recording)
{
    scoped(memory_free) u32 *indexes = alloc_zeroed(recording->files.count + 1, sizeof(u32));
    for (u32 i = 0; i < recording->files.count; i++)
        indexes[recording->files.items[i].number] = i;
    for (size_t i = 0; i < recording->zones.chunks.count; i++) {
        struct zone_chunk *chunk = &recording->zones.chunks.items[i];
        chunk->file = indexes[chunk->file];
        chunk->first_ns += recording->files.items[chunk->file].offset_ns;
        chunk->last_ns += recording->files.items[chunk->file].offset_ns;
    }
    zones_index(&recording->zones, recording->threads.count);
}

struct recording *recording_new(void)
{
    struct recording *recording = alloc_new(struct recording);
    tables_init(&recording->tables);
    vector_resize(&recording->processes, 1);
    vector_resize(&recording->threads, 1);
    vector_push(&recording->sample_types, (struct sample_type_row){ .unit = UNIT_NANOSECONDS });
    recording->sample_type_ids = map_of(u32[3], sample_type_id);
    return recording;
}

struct error *recording_open(const char *const *paths, size_t count, struct recording **out)
{
    return recording_open_during(paths, count, ALL_TIME, out);
}

struct error *recording_open_during(const char *const *paths, size_t count, struct time_span span,
                                    struct recording **out)
{
    scoped(recording_release) struct recording *recording = recording_new();

    scoped(gathering_free) struct gathering found = { 0 };
    struct error *err = gather(&found, &recording->spill_file, paths, count, span);
    scoped(vector_release) file_rows_vector rows = { 0 };
    vector_reserve(&recording->files, found.volumes.count);
    for (size_t i = 0; !err && i < found.volumes.count; i++)
        err = add_file(recording, &found.volumes.items[i], &rows);
    if (err)
        return err;
    if (!rows.count) {
        errno = ENODATA;
        return error_from_errno("no recording covers that time");
    }

    for (size_t i = 0; i < rows.count; i++) {
        u64 start_ns = recording->files.items[i].start_unix_ns;
        if (start_ns && (!recording->start_unix_ns || start_ns < recording->start_unix_ns))
            recording->start_unix_ns = start_ns;
    }
    drop_repeated_notes(recording);
    recording->first_reader_note = recording->notes.count;
    for (size_t i = 0; i < found.warnings.count; i++)
        add_note(recording, take(found.warnings.items[i]));
    recording->copies = found.copies;
    found.copies = (volume_vector){ 0 };
    for (size_t i = 0; i < rows.count; i++)
        place_file(recording, &recording->files.items[i], rows.items[i]);
    merge_rows_apply(recording);
    vector_sort(&recording->files, compare_starts);
    place_zones(recording);

    *out = take(recording);
    return NULL;
}

static void file_free(struct recording_file *file)
{
    free(file->path);
    if (file->is_spilled)
        return;
    struct id_map *maps[] = FILE_ID_MAPS(file);
    for (size_t i = 0; i < array_count(maps); i++)
        id_map_free(maps[i]);
    vector_free(&file->sample_chunks);
    vector_free(&file->rss_chunks);
    vector_free(&file->code_chunks);
    map_free(&file->process_ids);
    map_free(&file->thread_ids);
    map_free(&file->continued_rows);
}

void recording_close(struct recording *recording)
{
    if (!recording)
        return;
    for (size_t i = 0; i < recording->files.count; i++)
        file_free(&recording->files.items[i]);
    volumes_free(&recording->copies);
    spill_file_free(&recording->spill_file);
    map_free(&recording->lifetimes);
    vector_free(&recording->files);
    vector_free(&recording->processes);
    vector_free(&recording->threads);
    vector_free(&recording->sample_types);
    map_free(&recording->sample_type_ids);
    vector_free(&recording->notes);
    zones_free(&recording->zones);
    map_free(&recording->process_identities);
    map_free(&recording->thread_identities);
    tables_free(&recording->tables);
    free(recording);
}

bool recording_has_time(const struct recording *recording)
{
    for (size_t i = 0; i < recording->files.count; i++) {
        if (!recording->files.items[i].lacks_time)
            return true;
    }
    return false;
}

struct language recording_language(const struct recording *recording)
{
    string_id name = recording->function_language ?: recording->runtime_language;
    if (name == SEVERAL_LANGUAGES || recording->runtime_language == SEVERAL_LANGUAGES)
        name = 0;
    return language_named(tables_text(&recording->tables, name));
}

struct phrase recording_end_reason(const struct recording *recording, enum stack_end end)
{
    return stack_end_phrase(end, recording_language(recording).title);
}

bool recording_has_waits(const struct recording *recording)
{
    for (size_t i = 0; i < recording->files.count; i++) {
        if (!recording->files.items[i].has_waits && !recording->files.items[i].lacks_time)
            return false;
    }
    return recording_has_time(recording);
}

u64 recording_period_ns(const struct recording *recording)
{
    u64 period_ns = 0;
    for (size_t i = 0; i < recording->files.count; i++) {
        if (!recording->files.items[i].lacks_time)
            period_ns = max_u64(period_ns, NS_PER_S / recording->files.items[i].rate_hz);
    }
    return period_ns ?: NS_PER_S / FALLBACK_RATE_HZ;
}

#include "recording/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"
#include "recording/continuation.h"
#include "recording/load.h"

enum { FALLBACK_RATE_HZ = 999 }; // For a file whose session chunk is damaged.

// A process may have some 65,000 mappings, and a week of an agent's history has as many files.
enum { MAPPED_FILE_LIMIT = 1 << 12 };

// The processes, threads and ranges that one file added.
struct file_rows {
    size_t first_process, end_process;
    size_t first_thread, end_thread;
    size_t first_range, end_range;
};

typedef vector(struct file_rows) file_rows_vector;

static struct error *copy_file(struct recording_file *file, int fd, size_t size)
{
    scoped(buffer_free) struct buffer content = { 0 };
    if (!file_read_at(fd, 0, size, &content))
        return error_from_errno("cannot read %s", file->path);
    file->mapped = (struct bytes){ memory_copy(content.items, size), size };
    file->is_on_heap = true;
    return NULL;
}

static struct error *map_file(struct recording_file *file, bool may_map)
{
    scoped(fd_close) int fd = file_open_regular(AT_FDCWD, file->path);
    if (fd < 0 && errno == EINVAL)
        return error_new("cannot read %s: it is not a regular file", file->path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_from_errno("cannot read %s", file->path);
    file->owner_uid = status.st_uid;
    file->birthmark = file_birthmark(fd);
    if (!status.st_size)
        return NULL;
    if (!may_map)
        return copy_file(file, fd, (size_t)status.st_size);
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return error_from_errno("cannot map %s", file->path);
    file->mapped = (struct bytes){ data, (size_t)status.st_size };
    return NULL;
}

static struct error *add_file(struct recording *recording, const char *path, file_rows_vector *rows)
{
    vector_push(&recording->files, (struct recording_file){ .path = text_copy(path) });
    struct recording_file *file = &vector_last(&recording->files);
    file->number = (u32)rows->count;
    struct file_rows added = {
        .first_range = recording->zones.ranges.count,
        .first_process = recording->processes.count,
        .first_thread = recording->threads.count,
    };
    file->first_process = added.first_process;
    file->first_thread = added.first_thread;
    struct error *err = map_file(file, recording->files.count <= MAPPED_FILE_LIMIT);
    if (!err)
        err = recording_load_file(recording, file);
    added.end_process = recording->processes.count;
    added.end_thread = recording->threads.count;
    added.end_range = recording->zones.ranges.count;
    vector_push(rows, added);
    return err;
}

// An agent may be at work in the folder: its newest file can be empty, and its oldest gone.
static struct error *add_member(struct recording *recording, const char *path,
                                file_rows_vector *rows)
{
    struct stat status;
    bool absent = stat(path, &status) < 0 ? errno == ENOENT : !status.st_size;
    return absent ? NULL : add_file(recording, path, rows);
}

static struct error *add_path(struct recording *recording, const char *path, struct time_span span,
                              file_rows_vector *rows)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
        return add_file(recording, path, rows);

    scoped(folder_members_free) folder_members members = { 0 };
    struct error *err = folder_list(path, &members);
    size_t files_before = recording->files.count;
    bool has_others = false;
    for (size_t i = 0; !err && i < members.count; i++) {
        scoped(memory_free) char *member = text_format("%s/%s", path, members.items[i].name);
        if (time_spans_overlap(members.items[i].span, span))
            err = add_member(recording, member, rows);
        else
            has_others = true;
    }
    if (!err && recording->files.count == files_before && !has_others)
        return error_new("%s is a folder with no .sl recording", path);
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
    if (!file->finished)
        add_note(recording,
                 text_format("%s was not finished; it ends at its last flush", file->path));
    if (!file->rate_hz) {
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
    scoped(memory_free) u32 *indexes = memory_zeroed(recording->files.count + 1, sizeof(u32));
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

struct error *recording_open(const char *const *paths, size_t count, struct recording **out)
{
    return recording_open_during(paths, count, ALL_TIME, out);
}

struct error *recording_open_during(const char *const *paths, size_t count, struct time_span span,
                                    struct recording **out)
{
    scoped(recording_release) struct recording *recording = memory_new(struct recording);
    tables_init(&recording->tables);
    vector_resize(&recording->processes, 1);
    vector_resize(&recording->threads, 1);

    scoped(vector_release) file_rows_vector rows = { 0 };
    for (size_t i = 0; i < count; i++) {
        struct error *err = add_path(recording, paths[i], span, &rows);
        if (err)
            return err;
    }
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
    for (size_t i = 0; i < rows.count; i++)
        place_file(recording, &recording->files.items[i], rows.items[i]);
    continuation_apply(recording);
    vector_sort(&recording->files, compare_starts);
    place_zones(recording);

    *out = take(recording);
    return NULL;
}

void recording_close(struct recording *recording)
{
    if (!recording)
        return;
    for (size_t i = 0; i < recording->files.count; i++) {
        struct recording_file *file = &recording->files.items[i];
        if (file->is_on_heap)
            free((void *)file->mapped.data);
        else if (file->mapped.size)
            munmap((void *)file->mapped.data, file->mapped.size);
        free(file->path);
        vector_free(&file->sample_chunks);
        id_map_free(&file->string_ids);
        id_map_free(&file->zone_event_ids);
        id_map_free(&file->function_ids);
        id_map_free(&file->stack_ids);
        map_free(&file->thread_ids);
        map_free(&file->continued_rows);
    }
    vector_free(&recording->files);
    vector_free(&recording->processes);
    vector_free(&recording->threads);
    vector_free(&recording->notes);
    zones_free(&recording->zones);
    map_free(&recording->process_identities);
    map_free(&recording->thread_identities);
    tables_free(&recording->tables);
    free(recording);
}

bool recording_has_waits(const struct recording *recording)
{
    for (size_t i = 0; i < recording->files.count; i++) {
        if (!recording->files.items[i].has_waits)
            return false;
    }
    return true;
}

u64 recording_period_ns(const struct recording *recording)
{
    u64 period_ns = 0;
    for (size_t i = 0; i < recording->files.count; i++)
        period_ns = max_u64(period_ns, NS_PER_S / recording->files.items[i].rate_hz);
    return period_ns;
}

#include "recording/volumes.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/map.h"
#include "base/scope.h"
#include "base/text.h"
#include "recording/chunk.h"
#include "recording/gunzip.h"

// What gzip may unpack to, at first and for each byte. Chunks are compressed already.
enum { FREE_UNPACKED = 64 << 20, UNPACKED_PER_BYTE = 32 };

struct search {
    struct spill_file *spill_file;
    const char *path;
    struct volume model; // What all volumes of the file have in common.
    volume_vector *out;
    size_t first; // The file's first volume.
    size_t checksum_budget, unpack_budget;
};

static struct bytes rest_of(const struct cursor *in)
{
    return (struct bytes){ in->at, cursor_left(in) };
}

static struct error *not_a_recording(const char *path, struct bytes bytes)
{
    if (bytes.size >= 8 && memcmp(bytes.data, "PERFILE2", 8) == 0)
        return error_new("%s is a perf recording: convert it with \"stackline import\"", path);
    return error_new("%s is not a stackline recording%s", path, bytes.size ? "" : ": it is empty");
}

static struct error *begin_volume(const struct search *search, struct cursor *in,
                                  struct volume *out)
{
    struct bytes rest = rest_of(in);
    struct file_header header;
    if (rest.size < sizeof(header) || !chunk_is_file_start(rest))
        return not_a_recording(search->path, rest);
    memcpy(&header, rest.data, sizeof(header));
    cursor_skip(in, sizeof(header));
    if (!header.version || header.version > RECORDING_VERSION)
        return error_new("%s has format version %u, and this stackline reads up to version %u",
                         search->path, header.version, RECORDING_VERSION);
    *out = search->model;
    out->bytes = rest;
    out->format_version = header.version;
    return NULL;
}

static void note_session(struct volume *volume, const struct chunk *chunk)
{
    scoped(chunk_codec_free) struct chunk_codec codec = { 0 };
    scoped(buffer_free) struct buffer raw = { 0 };
    struct rows rows = { 0 };
    if (chunk_decode_rows(&codec, chunk, &raw, &rows) && rows_count(&rows)) {
        const u64 *row = rows_at(&rows, 0);
        volume->session_hash = hash_bytes(row, BIRTHMARK_COLUMN * sizeof(*row)) | 1;
        volume->is_original = row[BIRTHMARK_COLUMN] && row[BIRTHMARK_COLUMN] == volume->identity;
    }
    vector_free(&rows.cells);
}

static bool starts_recording(struct bytes rest, bool may_be_packed)
{
    return (rest.size >= sizeof(struct file_header) && chunk_is_file_start(rest)) ||
           (may_be_packed && gunzip_finds_recording(rest));
}

// Moves to the end of the volume. The next can begin only outside intact chunks: within one, the
// same bytes are some name of the target's.
static void pass_chunks(struct search *search, struct cursor *in, struct volume *volume,
                        bool may_be_packed)
{
    while (cursor_left(in) && !starts_recording(rest_of(in), may_be_packed)) {
        struct chunk chunk;
        if (chunk_parse(in, &chunk, &search->checksum_budget) == CHUNK_OK) {
            if (chunk.kind != CHUNK_SESSION)
                volume->intact_size += chunk.stored.size;
            else if (!volume->session_hash)
                note_session(volume, &chunk);
            continue;
        }
        do
            in->at++;
        while (cursor_left(in) && !starts_recording(rest_of(in), may_be_packed) &&
               !(search->checksum_budget && chunk_is_start(rest_of(in))));
        volume->is_damaged |= chunk_is_start(rest_of(in));
    }
    volume->bytes.size = (size_t)(in->at - volume->bytes.data);
}

// Adds the volumes at the cursor, up to the end or to one in gzip.
static struct error *add_plain(struct search *search, struct cursor *in, bool may_be_packed)
{
    do {
        struct volume volume = { 0 };
        struct error *err = begin_volume(search, in, &volume);
        if (err)
            return err;
        pass_chunks(search, in, &volume, may_be_packed);
        // A bare header says nothing, and a file may hold very many.
        if (volume.session_hash || volume.intact_size || search->out->count == search->first) {
            volume.path = text_copy(search->path);
            vector_push(search->out, volume);
        }
    } while (chunk_is_file_start(rest_of(in)));
    return NULL;
}

static struct error *add_packed(struct search *search, struct cursor *in)
{
    scoped(buffer_free) struct buffer plain = { 0 };
    enum gunzip_status status = gunzip(in, search->unpack_budget, &plain);
    if (status == GUNZIP_TOO_LARGE && chunk_is_file_start(buffer_bytes(&plain)))
        return error_new("%s unpacks to far more than any real recording of its size",
                         search->path);
    if (plain.count < sizeof(struct file_header) && status == GUNZIP_DAMAGED)
        return error_new("cannot read %s: its gzip data is damaged", search->path);
    if (!chunk_is_file_start(buffer_bytes(&plain)))
        return not_a_recording(search->path, buffer_bytes(&plain));
    search->unpack_budget -= plain.count;

    size_t first = search->out->count;
    const u8 *kept = spill_file_keep(search->spill_file, plain.items, plain.count);
    struct cursor unpacked = cursor_over((struct bytes){ kept, plain.count });
    struct error *err = add_plain(search, &unpacked, false);
    for (size_t i = first; i < search->out->count; i++) {
        search->out->items[i].is_mapped = false;
        search->out->items[i].has_bad_gzip = status == GUNZIP_DAMAGED;
    }
    spill_file_release(search->spill_file, kept);
    return err;
}

static struct error *read_file(struct search *search)
{
    scoped(fd_close) int fd = file_open_regular(AT_FDCWD, search->path);
    if (fd < 0 && errno == EINVAL)
        return error_new("cannot read %s: it is not a regular file", search->path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return error_from_errno("cannot read %s", search->path);
    size_t size = (size_t)status.st_size;
    if (!size)
        return not_a_recording(search->path, (struct bytes){ 0 });

    const u8 *data = spill_file_map(search->spill_file, fd, size);
    search->model = (struct volume){ .is_mapped = data != NULL,
                                     .owner_uid = status.st_uid,
                                     .identity = file_identity(fd) };
    scoped(buffer_free) struct buffer content = { 0 };
    if (!data && !file_read_at(fd, 0, size, &content))
        return error_from_errno("cannot read %s", search->path);
    search->model.bytes =
        (struct bytes){ data ?: spill_file_keep(search->spill_file, content.items, size), size };
    search->checksum_budget = CHUNK_SEARCH_BUDGET + 4 * size;
    search->unpack_budget = FREE_UNPACKED + UNPACKED_PER_BYTE * size;
    return NULL;
}

struct error *volumes_find(struct spill_file *spill_file, const char *path, volume_vector *out)
{
    struct search search = {
        .spill_file = spill_file, .path = path, .out = out, .first = out->count
    };
    struct error *err = read_file(&search);
    if (err)
        return err;
    for (struct cursor in = cursor_over(search.model.bytes); !err && cursor_left(&in);)
        err =
            gunzip_applies(rest_of(&in)) ? add_packed(&search, &in) : add_plain(&search, &in, true);
    volume_release(spill_file, &search.model);

    while (err && out->count > search.first)
        free(out->items[--out->count].path);
    for (size_t i = search.first; i < out->count; i++)
        out->items[i].siblings = (u32)(out->count - search.first);
    return err;
}

void volume_release(const struct spill_file *spill_file, const struct volume *volume)
{
    if (volume->is_mapped)
        spill_file_release_mapped(volume->bytes);
    else
        spill_file_release(spill_file, volume->bytes.data);
}

void volumes_free(volume_vector *volumes)
{
    for (size_t i = 0; i < volumes->count; i++)
        free(volumes->items[i].path);
    vector_free(volumes);
}

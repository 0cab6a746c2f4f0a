#include "recording/tail_reader.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/scope.h"
#include "recording/load.h"

void tail_reader_open(struct tail_reader *tail_reader, int fd)
{
    struct recording *recording = recording_new();
    vector_resize(&recording->files, 1);
    *tail_reader = (struct tail_reader){
        .recording = recording,
        .fd = fd,
        .size = sizeof(struct file_header),
        .loader = loader_new(recording, recording->files.items, true),
    };
}

void tail_reader_close(struct tail_reader *tail_reader)
{
    if (tail_reader->loader)
        loader_close(take(tail_reader->loader));
    recording_close(take(tail_reader->recording));
    buffer_free(&tail_reader->fresh);
}

// The writer may be in the middle of a flush. Only replacements follow its chunk of progress.
static size_t size_of_whole_flushes(struct bytes bytes, bool *damaged)
{
    struct cursor in = cursor_over(bytes);
    size_t size = 0;
    bool whole = true;
    struct chunk chunk;
    enum chunk_status status;
    while ((status = chunk_next(&in, &chunk)) == CHUNK_OK) {
        whole = chunk.kind == CHUNK_PROGRESS || (whole && chunk.kind == CHUNK_REPLACEMENTS);
        if (whole)
            size = bytes.size - cursor_left(&in);
    }
    *damaged = status == CHUNK_CORRUPT;
    return size;
}

struct error *tail_reader_advance(struct tail_reader *tail_reader)
{
    struct recording *recording = tail_reader->recording;
    struct recording_file *file = recording->files.items;
    struct buffer *fresh = &tail_reader->fresh;
    file->sample_chunks.count = 0;
    fresh->count = 0;
    tail_reader->renamed = false;
    struct stat status;
    if (fstat(tail_reader->fd, &status) < 0 ||
        !file_read_at(tail_reader->fd, tail_reader->size,
                      max_u64((u64)status.st_size, tail_reader->size) - tail_reader->size, fresh))
        return error_from_errno("cannot read the recording back");

    bool damaged;
    fresh->count = size_of_whole_flushes(buffer_bytes(fresh), &damaged);
    struct cursor in = cursor_over(buffer_bytes(fresh));
    for (struct chunk chunk; !damaged && chunk_next(&in, &chunk) == CHUNK_OK;) {
        damaged = !loader_add_chunk(tail_reader->loader, &chunk);
        tail_reader->renamed |= chunk.kind == CHUNK_REPLACEMENTS;
    }
    if (damaged || (file->sample_chunks.count && !file->rate_hz)) {
        file->sample_chunks.count = 0;
        return error_new("the recording was damaged while it was being written");
    }

    tail_reader->size += fresh->count;
    recording->first_reader_note = recording->notes.count;
    recording->start_unix_ns = file->start_unix_ns;
    recording->duration_ns = file->duration_ns;
    recording->losses = file->losses;
    return NULL;
}

bool tail_reader_save(const struct tail_reader *tail_reader, int out_fd)
{
    if (!file_copy_start(tail_reader->fd, tail_reader->size, out_fd))
        return false;
    const struct recording *recording = tail_reader->recording;
    u64 cells[] = { recording->duration_ns, recording->losses.samples, recording->losses.events,
                    true, recording->losses.zones };
    struct rows progress = { .columns = array_count(cells),
                             .cells = { .items = cells, .count = array_count(cells) } };
    scoped(buffer_free) struct buffer raw = { 0 };
    scoped(buffer_free) struct buffer chunk = { 0 };
    scoped(chunk_codec_free) struct chunk_codec codec = { 0 };
    rows_encode(&progress, &raw);
    return chunk_encode(&codec, CHUNK_PROGRESS, buffer_bytes(&raw), &chunk) &&
           file_write_all(out_fd, buffer_bytes(&chunk));
}

#include "recording/move.h"

#include "base/file.h"
#include "base/scope.h"
#include "recording/chunk.h"

enum { BIRTHMARK_COLUMN = 9 };

// Of a recording's sessions the last one counts.
static bool append_session(struct buffer *content, u64 birthmark)
{
    struct cursor in = cursor_at(buffer_bytes(content), sizeof(struct file_header));
    struct chunk session = { 0 };
    for (struct chunk chunk; chunk_next(&in, &chunk) == CHUNK_OK;)
        session = chunk.kind == CHUNK_SESSION ? chunk : session;

    scoped(chunk_codec_free) struct chunk_codec codec = { 0 };
    scoped(buffer_free) struct buffer raw = { 0 };
    struct rows rows = { 0 };
    bool is_read = session.kind && chunk_decode(&codec, &session, &raw) &&
                   rows_decode(buffer_bytes(&raw), &rows) && rows_count(&rows);
    if (is_read) {
        rows.cells.items[rows.cells.count - rows.columns + BIRTHMARK_COLUMN] = birthmark;
        raw.count = 0;
        rows_encode(&rows, &raw);
    }
    vector_free(&rows.cells);
    return is_read && chunk_encode(&codec, CHUNK_SESSION, buffer_bytes(&raw), content);
}

bool recording_move(int fd, u64 size, int out_fd)
{
    scoped(buffer_free) struct buffer content = { 0 };
    if (!file_read_at(fd, 0, size, &content))
        return false;
    if (!append_session(&content, file_birthmark(out_fd)))
        content.count = size;
    return file_write_all(out_fd, buffer_bytes(&content));
}

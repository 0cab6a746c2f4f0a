#include "recording/move.h"

#include "base/file.h"
#include "base/gzip.h"
#include "base/scope.h"
#include "recording/chunk.h"

static bool add_session(const struct chunk *session, u64 identity, struct buffer *out)
{
    scoped(chunk_codec_free) struct chunk_codec codec = { 0 };
    scoped(buffer_free) struct buffer raw = { 0 };
    struct rows rows = { 0 };
    bool is_read = chunk_decode_rows(&codec, session, &raw, &rows);
    for (size_t i = 0; is_read && i < rows_count(&rows); i++)
        rows.cells.items[i * rows.columns + BIRTHMARK_COLUMN] = identity;
    raw.count = 0;
    if (is_read)
        rows_encode(&rows, &raw);
    vector_free(&rows.cells);
    return is_read && chunk_encode(&codec, CHUNK_SESSION, buffer_bytes(&raw), out);
}

bool recording_move(int fd, u64 start, u64 end, int out_fd, bool gzip)
{
    scoped(buffer_free) struct buffer content = { 0 };
    if (!file_read_at(fd, start, end - start, &content))
        return false;
    scoped(buffer_free) struct buffer moved = { 0 };
    const u8 *copied = content.items;
    struct cursor in = cursor_at(buffer_bytes(&content), start ? 0 : sizeof(struct file_header));
    struct chunk chunk;
    for (const u8 *at = in.at; chunk_next(&in, &chunk) == CHUNK_OK; at = in.at) {
        if (chunk.kind != CHUNK_SESSION)
            continue;
        buffer_add(&moved, copied, (size_t)(at - copied));
        copied = add_session(&chunk, file_identity(out_fd), &moved) ? in.at : at;
    }
    buffer_add(&moved, copied, (size_t)(content.items + content.count - copied));
    return (!gzip || gzip_pack(&moved)) && file_write_all(out_fd, buffer_bytes(&moved));
}

#include "recording/gunzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include "base/scope.h"
#include "recording/chunk.h"

#define GZIP_MAGIC "\x1f\x8b\x08"

enum { GZIP_WINDOW = 16 + MAX_WBITS, STEP_SIZE = 1 << 18, MAGIC_SIZE = 8 };
enum { MAX_BROKEN_MEMBERS = 1024 };

// A member's header, with a file's name, and the codes of its first block.
enum { MAX_PREAMBLE_SIZE = 2048 };

struct member {
    int result;  // zlib's: Z_OK if the output is full, and Z_BUF_ERROR if the input ran out.
    size_t size; // Of the input that was used.
};

static struct member inflate_member(struct bytes packed, size_t limit, struct buffer *out)
{
    z_stream stream = { .next_in = packed.data };
    int result = inflateInit2(&stream, GZIP_WINDOW);
    while (result == Z_OK && out->count < limit) {
        size_t room = min_u64(limit - out->count, STEP_SIZE);
        vector_reserve(out, out->count + room);
        stream.avail_in = (uInt)min_u64(packed.size - stream.total_in, STEP_SIZE);
        stream.next_out = out->items + out->count;
        stream.avail_out = (uInt)room;
        result = inflate(&stream, Z_NO_FLUSH);
        out->count += room - stream.avail_out;
    }
    struct member member = { result, stream.total_in };
    inflateEnd(&stream);
    return member;
}

bool gunzip_applies(struct bytes bytes)
{
    return bytes.size >= strlen(GZIP_MAGIC) && !memcmp(bytes.data, GZIP_MAGIC, strlen(GZIP_MAGIC));
}

enum content { CONTENT_OTHER, CONTENT_RECORDING, CONTENT_CHUNKS };

// What a member starts with. `used` gets how much of it that took to see.
static enum content peek(struct bytes bytes, size_t *used)
{
    if (!gunzip_applies(bytes))
        return CONTENT_OTHER;
    scoped(buffer_free) struct buffer start = { 0 };
    bytes.size = min_u64(bytes.size, MAX_PREAMBLE_SIZE);
    *used = inflate_member(bytes, MAGIC_SIZE, &start).size;
    if (chunk_is_file_start(buffer_bytes(&start)))
        return CONTENT_RECORDING;
    return chunk_is_start(buffer_bytes(&start)) ? CONTENT_CHUNKS : CONTENT_OTHER;
}

bool gunzip_finds_recording(struct bytes bytes)
{
    return peek(bytes, &(size_t){ 0 }) == CONTENT_RECORDING;
}

// The size of what does not end as a member should: up to the next member or recording. What zlib
// makes of that one's bytes does not tell where they begin.
static size_t size_of_broken_member(struct bytes rest)
{
    size_t used = 0;
    size_t size = peek(rest, &used) == CONTENT_OTHER ? 1 : used;
    for (; size < rest.size; size++) {
        struct bytes next = { rest.data + size, rest.size - size };
        if (chunk_is_file_start(next) || peek(next, &used) != CONTENT_OTHER)
            break;
    }
    return size;
}

enum gunzip_status gunzip(struct cursor *in, size_t limit, struct buffer *out)
{
    enum gunzip_status status = GUNZIP_OK;
    // Each broken member may be read on to the end of the file, in vain.
    size_t broken_left = MAX_BROKEN_MEMBERS;
    while (cursor_left(in)) {
        struct bytes rest = { in->at, cursor_left(in) };
        if (chunk_is_file_start(rest))
            break;
        size_t count_before = out->count;
        struct member member = inflate_member(rest, limit, out);
        if (member.result == Z_OK)
            return GUNZIP_TOO_LARGE;
        if (member.result == Z_STREAM_END) {
            cursor_skip(in, member.size);
            continue;
        }
        struct bytes own =
            cursor_bytes(in, --broken_left ? size_of_broken_member(rest) : rest.size);
        if (own.size < rest.size) {
            out->count = count_before;
            member = inflate_member(own, limit, out);
        }
        if (member.result != Z_BUF_ERROR)
            status = GUNZIP_DAMAGED;
    }
    return status;
}

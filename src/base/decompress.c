#include "base/decompress.h"

#define ZLIB_CONST
#include <lzma.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "base/alloc.h"
#include "base/cursor.h"

enum { STEP_LIMIT = 1 << 30, XZ_MEMORY_LIMIT = 1 << 30, GZIP_WINDOW = 16 + MAX_WBITS };

// How much one step may read and write, and then how much it left unused.
struct step {
    const u8 *in;
    size_t in_left;
    u8 *out;
    size_t out_left;
};

struct decompressor {
    bool (*step)(struct decompressor *decompressor, struct step *step); // False for damage.
    struct cursor in;
    bool damaged;
    z_stream gzip;
    lzma_stream xz;
    ZSTD_DCtx *zstd;
};

static bool step_gzip(struct decompressor *decompressor, struct step *step)
{
    z_stream *stream = &decompressor->gzip;
    stream->next_in = step->in;
    stream->avail_in = (uInt)step->in_left;
    stream->next_out = step->out;
    stream->avail_out = (uInt)step->out_left;
    int result = inflate(stream, Z_NO_FLUSH);
    step->in_left = stream->avail_in;
    step->out_left = stream->avail_out;
    if (result == Z_STREAM_END) // Another member may follow.
        result = inflateReset(stream);
    return result == Z_OK || result == Z_BUF_ERROR;
}

static bool step_xz(struct decompressor *decompressor, struct step *step)
{
    lzma_stream *stream = &decompressor->xz;
    stream->next_in = step->in;
    stream->avail_in = step->in_left;
    stream->next_out = step->out;
    stream->avail_out = step->out_left;
    lzma_ret result = lzma_code(stream, LZMA_RUN);
    step->in_left = stream->avail_in;
    step->out_left = stream->avail_out;
    return result == LZMA_OK || result == LZMA_STREAM_END || result == LZMA_BUF_ERROR;
}

static bool step_zstd(struct decompressor *decompressor, struct step *step)
{
    ZSTD_inBuffer in = { step->in, step->in_left, 0 };
    ZSTD_outBuffer out = { step->out, step->out_left, 0 };
    size_t result = ZSTD_decompressStream(decompressor->zstd, &out, &in);
    step->in_left -= in.pos;
    step->out_left -= out.pos;
    return !ZSTD_isError(result);
}

static bool starts_with(struct bytes bytes, const char *magic)
{
    return bytes.size >= strlen(magic) && memcmp(bytes.data, magic, strlen(magic)) == 0;
}

struct decompressor *decompressor_new(struct bytes packed)
{
    struct decompressor *decompressor = alloc_new(struct decompressor);
    decompressor->in = cursor_over(packed);
    if (starts_with(packed, "\x1f\x8b")) {
        decompressor->step = step_gzip;
        decompressor->damaged = inflateInit2(&decompressor->gzip, GZIP_WINDOW) != Z_OK;
    } else if (starts_with(packed, "\3757zXZ")) {
        decompressor->step = step_xz;
        decompressor->damaged =
            lzma_stream_decoder(&decompressor->xz, XZ_MEMORY_LIMIT, LZMA_CONCATENATED) != LZMA_OK;
    } else if (starts_with(packed, "\x28\xb5\x2f\xfd")) {
        decompressor->step = step_zstd;
        decompressor->zstd = ZSTD_createDCtx();
        decompressor->damaged = !decompressor->zstd;
    } else {
        free(decompressor);
        return NULL;
    }
    return decompressor;
}

void decompressor_free(struct decompressor *decompressor)
{
    if (!decompressor)
        return;
    inflateEnd(&decompressor->gzip);
    lzma_end(&decompressor->xz);
    ZSTD_freeDCtx(decompressor->zstd);
    free(decompressor);
}

size_t decompressor_read(struct decompressor *decompressor, u8 *out, size_t size)
{
    size_t done = 0;
    while (done < size && !decompressor->damaged) {
        size_t offered = min_u64(cursor_left(&decompressor->in), STEP_LIMIT);
        size_t room = min_u64(size - done, STEP_LIMIT);
        struct step step = { decompressor->in.at, offered, out + done, room };
        decompressor->damaged = !decompressor->step(decompressor, &step);
        cursor_skip(&decompressor->in, offered - step.in_left);
        done += room - step.out_left;
        if (step.in_left == offered && step.out_left == room)
            break;
    }
    return done;
}

bool decompressor_met_damage(const struct decompressor *decompressor)
{
    return decompressor->damaged;
}

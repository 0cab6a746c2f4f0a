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

struct unpacker {
    bool (*step)(struct unpacker *unpacker, struct step *step); // False for damage.
    struct cursor in;
    bool damaged;
    z_stream gzip;
    lzma_stream xz;
    ZSTD_DCtx *zstd;
};

static bool step_gzip(struct unpacker *unpacker, struct step *step)
{
    z_stream *stream = &unpacker->gzip;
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

static bool step_xz(struct unpacker *unpacker, struct step *step)
{
    lzma_stream *stream = &unpacker->xz;
    stream->next_in = step->in;
    stream->avail_in = step->in_left;
    stream->next_out = step->out;
    stream->avail_out = step->out_left;
    lzma_ret result = lzma_code(stream, LZMA_RUN);
    step->in_left = stream->avail_in;
    step->out_left = stream->avail_out;
    return result == LZMA_OK || result == LZMA_STREAM_END || result == LZMA_BUF_ERROR;
}

static bool step_zstd(struct unpacker *unpacker, struct step *step)
{
    ZSTD_inBuffer in = { step->in, step->in_left, 0 };
    ZSTD_outBuffer out = { step->out, step->out_left, 0 };
    size_t result = ZSTD_decompressStream(unpacker->zstd, &out, &in);
    step->in_left -= in.pos;
    step->out_left -= out.pos;
    return !ZSTD_isError(result);
}

static bool starts_with(struct bytes bytes, const char *magic)
{
    return bytes.size >= strlen(magic) && memcmp(bytes.data, magic, strlen(magic)) == 0;
}

struct unpacker *unpacker_new(struct bytes packed)
{
    struct unpacker *unpacker = memory_new(struct unpacker);
    unpacker->in = cursor_over(packed);
    if (starts_with(packed, "\x1f\x8b")) {
        unpacker->step = step_gzip;
        unpacker->damaged = inflateInit2(&unpacker->gzip, GZIP_WINDOW) != Z_OK;
    } else if (starts_with(packed, "\3757zXZ")) {
        unpacker->step = step_xz;
        unpacker->damaged =
            lzma_stream_decoder(&unpacker->xz, XZ_MEMORY_LIMIT, LZMA_CONCATENATED) != LZMA_OK;
    } else if (starts_with(packed, "\x28\xb5\x2f\xfd")) {
        unpacker->step = step_zstd;
        unpacker->zstd = ZSTD_createDCtx();
        unpacker->damaged = !unpacker->zstd;
    } else {
        free(unpacker);
        return NULL;
    }
    return unpacker;
}

void unpacker_free(struct unpacker *unpacker)
{
    if (!unpacker)
        return;
    inflateEnd(&unpacker->gzip);
    lzma_end(&unpacker->xz);
    ZSTD_freeDCtx(unpacker->zstd);
    free(unpacker);
}

size_t unpacker_read(struct unpacker *unpacker, u8 *out, size_t size)
{
    size_t done = 0;
    while (done < size && !unpacker->damaged) {
        size_t offered = min_u64(cursor_left(&unpacker->in), STEP_LIMIT);
        size_t room = min_u64(size - done, STEP_LIMIT);
        struct step step = { unpacker->in.at, offered, out + done, room };
        unpacker->damaged = !unpacker->step(unpacker, &step);
        cursor_skip(&unpacker->in, offered - step.in_left);
        done += room - step.out_left;
        if (step.in_left == offered && step.out_left == room)
            break;
    }
    return done;
}

bool unpacker_met_damage(const struct unpacker *unpacker)
{
    return unpacker->damaged;
}

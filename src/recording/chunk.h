// The container of a recording: a file header, then checksummed and compressed chunks, most of
// which hold a block of rows of integers. docs/format.md is the specification.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

#define RECORDING_MAGIC "\x89STACKLN"

enum {
    RECORDING_VERSION = 1,
    CHUNK_MAX_SIZE = 16 << 20, // After decompression.
    ROWS_MAX_COUNT = 1 << 16,
    ROWS_MAX_COLUMNS = 21, // That a reader keeps.
    STRING_MAX_SIZE = 1 << 16,
};

struct file_header {
    char magic[8];
    u32 version;
    u32 reserved;
};
_Static_assert(sizeof(struct file_header) == 16, "stored on disk");

// Each refers only to kinds before it, but for a sample's scope.
enum chunk_kind {
    CHUNK_STRINGS = 1,
    CHUNK_SESSION,
    CHUNK_MODULES,
    CHUNK_FUNCTIONS,
    CHUNK_FRAMES,
    CHUNK_STACKS,
    CHUNK_PROCESSES,
    CHUNK_THREADS,
    CHUNK_NOTES,
    CHUNK_SAMPLES,
    CHUNK_PROGRESS,
    CHUNK_REPLACEMENTS,
    CHUNK_ZONE_EVENTS,
    CHUNK_ZONE_RANGES,
    CHUNK_ZONES,
    CHUNK_PROVISIONAL_SAMPLES,
    CHUNK_SCOPES,
    CHUNK_SAMPLE_TYPES,
    // Of types other than time. A reader that does not know types skips these, where it would take
    // further columns of CHUNK_SAMPLES for CPU time.
    CHUNK_TYPED_SAMPLES,
    CHUNK_PROVISIONAL_TYPED_SAMPLES,
    CHUNK_HEAP_CHANGES,
    CHUNK_RSS = 24,
    CHUNK_CODE,
    CHUNK_KIND_COUNT,
};

static inline bool chunk_has_typed_samples(u32 kind)
{
    return kind == CHUNK_TYPED_SAMPLES || kind == CHUNK_PROVISIONAL_TYPED_SAMPLES;
}

static inline bool chunk_has_provisional_samples(u32 kind)
{
    return kind == CHUNK_PROVISIONAL_SAMPLES || kind == CHUNK_PROVISIONAL_TYPED_SAMPLES;
}

static inline bool chunk_has_samples(u32 kind)
{
    return kind == CHUNK_SAMPLES || kind == CHUNK_TYPED_SAMPLES ||
           chunk_has_provisional_samples(kind);
}

struct chunk {
    u32 kind;
    u32 raw_size;
    struct bytes stored;
};

enum chunk_status { CHUNK_OK, CHUNK_END, CHUNK_TRUNCATED, CHUNK_CORRUPT };

// Holds the compressor's and decompressor's state between chunks. All zeros is a new one.
struct chunk_codec {
    struct ZSTD_CCtx_s *compressor;
    struct ZSTD_DCtx_s *decompressor;
};

void chunk_codec_free(struct chunk_codec *codec);

// Appends a whole chunk to `out`. False if the compressor failed.
must_use bool chunk_encode(struct chunk_codec *codec, u32 kind, struct bytes raw,
                           struct buffer *out);

// The same for a body in parts. Each gets a code of its own, which suits unlike statistics.
must_use bool chunk_encode_parts(struct chunk_codec *codec, u32 kind, const struct bytes *parts,
                                 size_t count, struct buffer *out);

// After CHUNK_CORRUPT, `in` is at the next intact chunk or at the end.
enum chunk_status chunk_next(struct cursor *in, struct chunk *out);

// The same with one budget for a whole file, of the bytes that may be checksummed in vain. A file
// full of false markers exhausts it, and ends there.
enum { CHUNK_SEARCH_BUDGET = 8 * CHUNK_MAX_SIZE };
enum chunk_status chunk_next_within(struct cursor *in, struct chunk *out, size_t *budget);

// Takes the chunk at the cursor, and searches for no other. Moves `in` only on CHUNK_OK.
enum chunk_status chunk_parse(struct cursor *in, struct chunk *out, size_t *budget);

// Whether they begin as a chunk does, or as a file's header.
bool chunk_is_start(struct bytes bytes);
bool chunk_is_file_start(struct bytes bytes);

// Replaces the contents of `raw`.
must_use bool chunk_decode(struct chunk_codec *codec, const struct chunk *chunk,
                           struct buffer *raw);

// A block of rows, which is row-major here and column-major in the file.
struct rows {
    u64 first_id;
    size_t columns;
    u64_vector cells;
};

static inline size_t rows_count(const struct rows *rows)
{
    return rows->columns ? rows->cells.count / rows->columns : 0;
}

static inline const u64 *rows_at(const struct rows *rows, size_t index)
{
    return rows->cells.items + index * rows->columns;
}

void rows_encode(const struct rows *rows, struct buffer *out);

// Gives ROWS_MAX_COLUMNS columns whatever the file has: those that it lacks are zero.
must_use bool rows_decode(struct bytes raw, struct rows *out);

// Both in turn. `raw` is room for the work.
must_use static inline bool chunk_decode_rows(struct chunk_codec *codec, const struct chunk *chunk,
                                              struct buffer *raw, struct rows *out)
{
    return chunk_decode(codec, chunk, raw) && rows_decode(buffer_bytes(raw), out);
}

enum { BIRTHMARK_COLUMN = 9 }; // Of a session.

static inline u64 zigzag_encode(s64 value)
{
    return (u64)value << 1 ^ (value < 0 ? ~0ULL : 0);
}

static inline s64 zigzag_decode(u64 value)
{
    return (s64)(value >> 1 ^ (0 - (value & 1)));
}

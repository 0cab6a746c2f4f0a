#include "recording/compact.h"

#include "base/scope.h"
#include "recording/sample_rows.h"

struct compactor {
    struct chunk_codec codec;
    struct buffer raw;
    struct rows part;
    struct buffer *out;
    bool failed;

    // What has been joined so far, of one kind.
    u32 kind;
    struct rows rows;
    struct buffer strings;
    u64 string_count;
    u64 last_sample_us;
};

static void compactor_free(struct compactor *compactor)
{
    chunk_codec_free(&compactor->codec);
    buffer_free(&compactor->raw);
    buffer_free(&compactor->strings);
    vector_free(&compactor->part.cells);
    vector_free(&compactor->rows.cells);
}

static void write_joined(struct compactor *compactor)
{
    scoped(buffer_free) struct buffer body = { 0 };
    if (compactor->string_count) {
        buffer_add_varint(&body, compactor->rows.first_id);
        buffer_add_varint(&body, compactor->string_count);
        buffer_add(&body, compactor->strings.items, compactor->strings.count);
    } else if (compactor->rows.cells.count) {
        if (chunk_has_samples(compactor->kind))
            sample_rows_pack_addresses(&compactor->rows);
        rows_encode(&compactor->rows, &body);
    } else {
        return;
    }
    compactor->failed |=
        !chunk_encode(&compactor->codec, compactor->kind, buffer_bytes(&body), compactor->out);
    compactor->rows.cells.count = compactor->strings.count = 0;
    compactor->string_count = compactor->last_sample_us = 0;
}

// The writer numbers each chunk's strings and rows on from those of the one before.
static void join_strings(struct compactor *compactor)
{
    struct cursor in = cursor_over(buffer_bytes(&compactor->raw));
    u64 first_id = cursor_varint(&in);
    u64 count = cursor_varint(&in);
    if (compactor->string_count + count > ROWS_MAX_COUNT ||
        compactor->strings.count + compactor->raw.count > CHUNK_MAX_SIZE / 2)
        write_joined(compactor);
    if (!compactor->string_count)
        compactor->rows.first_id = first_id;
    compactor->string_count += count;
    buffer_add(&compactor->strings, in.at, cursor_left(&in));
}

// A chunk's first step counts from the start.
static void continue_steps(struct compactor *compactor)
{
    const struct rows *part = &compactor->part;
    u64 time_us = 0;
    for (size_t i = 0; i < rows_count(part); i++) {
        u64 *step = &part->cells.items[i * part->columns];
        time_us += (u64)zigzag_decode(*step);
        *step = zigzag_encode((s64)(time_us - compactor->last_sample_us));
        compactor->last_sample_us = time_us;
    }
}

static void join_rows(struct compactor *compactor)
{
    struct rows *rows = &compactor->rows, *part = &compactor->part;
    compactor->failed |= !rows_decode(buffer_bytes(&compactor->raw), part);
    if (compactor->kind == CHUNK_PROGRESS)
        rows->cells.count = 0;
    if (rows_count(rows) + rows_count(part) > ROWS_MAX_COUNT)
        write_joined(compactor);
    if (chunk_has_samples(compactor->kind) || compactor->kind == CHUNK_RSS)
        continue_steps(compactor);
    if (chunk_has_samples(compactor->kind))
        sample_rows_unpack_addresses(part);

    // Decoding has filled the rows up with zeros.
    struct cursor in = cursor_over(buffer_bytes(&compactor->raw));
    cursor_varint(&in);
    cursor_varint(&in);
    rows->columns = cursor_varint(&in);
    compactor->failed |= rows->columns > part->columns;
    if (!rows->cells.count)
        rows->first_id = part->first_id;
    for (size_t i = 0; !compactor->failed && i < rows_count(part); i++) {
        vector_reserve(&rows->cells, rows->cells.count + rows->columns);
        memcpy(rows->cells.items + rows->cells.count, rows_at(part, i),
               rows->columns * sizeof(u64));
        rows->cells.count += rows->columns;
    }
}

struct stored_chunk {
    struct chunk chunk;
    struct bytes whole;
};

static void add_chunk(struct compactor *compactor, const struct stored_chunk *stored)
{
    if (compactor->kind > CHUNK_ZONE_EVENTS && compactor->kind != CHUNK_TYPED_SAMPLES &&
        compactor->kind != CHUNK_RSS)
        buffer_add(compactor->out, stored->whole.data, stored->whole.size);
    else if (!chunk_decode(&compactor->codec, &stored->chunk, &compactor->raw))
        compactor->failed = true;
    else if (compactor->kind == CHUNK_STRINGS)
        join_strings(compactor);
    else
        join_rows(compactor);
}

// As in a flush: in order of kind, but with the progress and the replacements last.
static u32 rank_of(u32 kind)
{
    return kind == CHUNK_PROGRESS || kind == CHUNK_REPLACEMENTS ? CHUNK_KIND_COUNT + kind : kind;
}

static int compare_chunks(const void *left, const void *right)
{
    const struct stored_chunk *a = left, *b = right;
    int order = compare_u64(rank_of(a->chunk.kind), rank_of(b->chunk.kind));
    return order ? order : compare_u64((uintptr_t)a->whole.data, (uintptr_t)b->whole.data);
}

bool recording_compact(struct bytes recording, struct buffer *out)
{
    scoped(vector_release) vector(struct stored_chunk) chunks = { 0 };
    struct cursor in = cursor_at(recording, sizeof(struct file_header));
    struct chunk chunk;
    enum chunk_status status;
    for (const u8 *start = in.at; (status = chunk_next(&in, &chunk)) == CHUNK_OK; start = in.at) {
        if (!chunk_has_provisional_samples(chunk.kind))
            vector_push(&chunks,
                        (struct stored_chunk){ chunk, { start, (size_t)(in.at - start) } });
    }
    if (status != CHUNK_END || in.failed)
        return false;
    vector_sort(&chunks, compare_chunks);

    scoped(compactor_free) struct compactor compactor = { .out = out };
    buffer_add(out, recording.data, sizeof(struct file_header));
    for (size_t i = 0; i < chunks.count; i++) {
        if (chunks.items[i].chunk.kind != compactor.kind)
            write_joined(&compactor);
        compactor.kind = chunks.items[i].chunk.kind;
        add_chunk(&compactor, &chunks.items[i]);
    }
    write_joined(&compactor);
    return !compactor.failed;
}

#include "recording/heap_reader.h"

static bool next_block(struct heap_reader *in, const struct recording_file *file)
{
    in->next_row = in->time_us = in->block = 0;
    while (in->next_chunk < file->sample_chunks.count) {
        const struct chunk *chunk = &file->sample_chunks.items[in->next_chunk++];
        if (chunk->kind != CHUNK_HEAP_CHANGES)
            continue;
        if (!chunk_decode_rows(&in->codec, chunk, &in->raw, &in->rows))
            in->undecodable_chunks++;
        else if (rows_count(&in->rows))
            return true;
    }
    in->rows.cells.count = 0;
    return false;
}

static process_id process_of(const struct recording_file *file, u64 file_id)
{
    const process_id *id = map_find(&file->process_ids, &file_id);
    return id ? *id : 0;
}

static bool next_row(struct heap_reader *in, const struct recording_file *file,
                     struct heap_change *out)
{
    while (in->next_row < rows_count(&in->rows) || next_block(in, file)) {
        const u64 *row = rows_at(&in->rows, in->next_row++);
        in->time_us += (u64)zigzag_decode(row[HEAP_CHANGE_STEP]);
        in->block += (u64)zigzag_decode(row[HEAP_CHANGE_BLOCK]);
        u64 op = row[HEAP_CHANGE_OP];
        *out = (struct heap_change){
            .time_ns = file->offset_ns + min_u64(in->time_us, 1ULL << 51) * NS_PER_US,
            .block = in->block,
            .value = min_u64(row[HEAP_CHANGE_VALUE], 1ULL << 54),
            .process = process_of(file, row[HEAP_CHANGE_PROCESS]),
            .op = op < HEAP_OP_COUNT ? (u32)op : HEAP_OP_UNKNOWN,
        };
        if (out->process && out->op)
            return true;
    }
    return false;
}

bool heap_reader_next(struct heap_reader *in, struct heap_change *out)
{
    for (; in->file < in->recording->files.count; in->file++) {
        const struct recording_file *file = &in->recording->files.items[in->file];
        if (next_row(in, file, out))
            return true;
        in->next_chunk = 0;
        recording_release_file(in->recording, file);
    }
    return false;
}

void heap_reader_free(struct heap_reader *in)
{
    chunk_codec_free(&in->codec);
    buffer_free(&in->raw);
    vector_free(&in->rows.cells);
}

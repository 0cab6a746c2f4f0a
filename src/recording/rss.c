#include "recording/rss.h"

#include "recording/recording.h"

enum { STEP, PROCESS, ANONYMOUS, FILE_BACKED, SWAP, HIGH_WATER, FLAGS };

#define SIZE_MAX_KIB (1ULL << 40) // So that sums cannot overflow.

static u64 bytes_of(u64 kib)
{
    return min_u64(kib, SIZE_MAX_KIB) << 10;
}

static bool next_block(struct rss_reader *in, const struct recording_file *file)
{
    while (in->next_chunk < file->rss_chunks.count) {
        if (chunk_decode_rows(&in->codec, &file->rss_chunks.items[in->next_chunk++], &in->raw,
                              &in->rows) &&
            rows_count(&in->rows)) {
            in->next_row = 0;
            in->time_us = 0;
            return true;
        }
    }
    in->rows.cells.count = 0;
    return false;
}

static bool next_row(struct rss_reader *in, const struct recording_file *file,
                     struct rss_reading *out)
{
    while (in->next_row < rows_count(&in->rows) || next_block(in, file)) {
        const u64 *row = rows_at(&in->rows, in->next_row++);
        in->time_us += (u64)zigzag_decode(row[STEP]);
        const process_id *process = map_find(&file->process_ids, &row[PROCESS]);
        if (!process)
            continue;
        *out = (struct rss_reading){
            .time_ns = min_u64(in->time_us, TIME_MAX_NS / NS_PER_US) * NS_PER_US + file->offset_ns,
            .anonymous_bytes = bytes_of(row[ANONYMOUS]),
            .file_bytes = bytes_of(row[FILE_BACKED]),
            .swap_bytes = bytes_of(row[SWAP]),
            .high_water_bytes = bytes_of(row[HIGH_WATER]),
            .process = *process,
            .flags = (u32)row[FLAGS],
        };
        return true;
    }
    return false;
}

bool rss_reader_next(struct rss_reader *in, struct rss_reading *out)
{
    for (; in->file < in->recording->files.count; in->file++, in->next_chunk = 0) {
        const struct recording_file *file = &in->recording->files.items[in->file];
        if (next_row(in, file, out))
            return true;
        recording_release_file(in->recording, file);
    }
    return false;
}

void rss_reader_free(struct rss_reader *in)
{
    chunk_codec_free(&in->codec);
    buffer_free(&in->raw);
    vector_free(&in->rows.cells);
}

#include "recording/heap_rows.h"
#include "recording/recording.h"
#include "recording/sample_rows.h"

#define WEIGHT_MAX_US (1ULL << 44) // Half a year.
#define TYPED_WEIGHT_MAX (1ULL << 54)

// Makes `rows` the file's next block that has a row.
static bool next_block(struct sample_reader *in, const struct recording_file *file)
{
    while (in->next_chunk < file->sample_chunks.count) {
        const struct chunk *chunk = &file->sample_chunks.items[in->next_chunk++];
        in->rows_are_provisional = chunk_has_provisional_samples(chunk->kind);
        if (!chunk_has_samples(chunk->kind) || (in->rows_are_provisional && file->finished) ||
            chunk_has_typed_samples(chunk->kind) != (in->type != SAMPLE_TYPE_TIME))
            continue;
        if (!chunk_decode_rows(&in->codec, chunk, &in->raw, &in->rows)) {
            in->undecodable_chunks++;
        } else if (rows_count(&in->rows)) {
            sample_rows_unpack_addresses(&in->rows);
            in->next_row = 0;
            in->time_us = 0;
            return true;
        }
    }
    in->rows.cells.count = 0;
    return false;
}

static u8 enum_or(u64 value, u64 count, u8 fallback)
{
    return value < count ? (u8)value : fallback;
}

static bool is_rooted_in(const struct tables *tables, stack_id stack, stack_id base)
{
    while (stack > base)
        stack = tables->stacks.items[stack].parent;
    return stack == base;
}

static void find_waker(const struct recording_file *file, u64 file_id, struct sample *sample)
{
    if (sample->waker_kind != WAKER_THREAD)
        return;
    const thread_id *waker = map_find(&file->thread_ids, &file_id);
    if (waker)
        sample->waker = *waker;
    else
        sample->waker_kind = WAKER_UNKNOWN;
}

// What only a sample of time has.
static void read_time(const struct sample_reader *in, const struct recording_file *file,
                      const u64 *row, struct sample *out)
{
    out->weight = row[SAMPLE_WEIGHT] ? min_u64(row[SAMPLE_WEIGHT], WEIGHT_MAX_US) * NS_PER_US
                                     : NS_PER_S / file->rate_hz;
    out->state = enum_or(row[SAMPLE_STATE], THREAD_STATE_COUNT, STATE_BLOCKED);
    out->waker_kind = enum_or(row[SAMPLE_WAKER_KIND], WAKER_KIND_COUNT, WAKER_UNKNOWN);
    out->futex = row[SAMPLE_FUTEX];
    out->suspended_tasks = (u32)row[SAMPLE_SUSPENDED_TASKS];
    out->scope = id_map_get(&file->scope_ids, row[SAMPLE_SCOPE], 0);
    if (in->rows_are_provisional && !row[SAMPLE_WEIGHT] && out->state != STATE_ON_CPU)
        out->weight = 0; // An open wait.
    find_waker(file, row[SAMPLE_WAKER], out);
}

static void read_block(const u64 *row, enum heap_measure measure, struct sample *out)
{
    out->block = row[SAMPLE_BLOCK];
    out->block_size = row[SAMPLE_BLOCK_SIZE];
    out->block_age_ns = min_u64(row[SAMPLE_BLOCK_AGE], 1ULL << 51) * NS_PER_US;
    heap_block_weigh(out, measure);
}

static bool next_row(struct sample_reader *in, const struct recording_file *file,
                     struct sample *out)
{
    const struct recording *recording = in->recording;
    enum heap_measure heap = recording->sample_types.items[in->type].heap;
    sample_type_id stored_type = heap ? recording->heap_types[HEAP_ALLOCATED] : in->type;
    while (in->next_row * ROWS_MAX_COLUMNS < in->rows.cells.count || next_block(in, file)) {
        const u64 *row = rows_at(&in->rows, in->next_row++);
        in->time_us += (u64)zigzag_decode(row[SAMPLE_STEP]);
        if (in->type && id_map_get(&file->type_ids, row[SAMPLE_TYPE], 0) != stored_type)
            continue;
        if (heap && row[SAMPLE_BLOCK_AGE] && !heap_measure_is_held(heap))
            continue;
        const thread_id *thread = map_find(&file->thread_ids, &row[SAMPLE_THREAD]);
        if (!thread && !recording->damaged_thread)
            continue; // Only a file that we did not write names a thread that it never had.

        *out = (struct sample){
            .time_ns = file->offset_ns + min_u64(in->time_us, 1ULL << 51) * NS_PER_US,
            .weight = min_u64(row[SAMPLE_WEIGHT] ?: 1, TYPED_WEIGHT_MAX),
            .elf_addr = row[SAMPLE_ADDRESS],
            .type = in->type,
            .thread = thread ? *thread : recording->damaged_thread,
            .stack = id_map_get(&file->stack_ids, row[SAMPLE_STACK], recording->damaged_stack),
            .task = id_map_get(&file->function_ids, row[SAMPLE_TASK], 0),
            .cpu = (u32)row[SAMPLE_CPU],
            .end = enum_or(row[SAMPLE_END], STACK_END_COUNT, END_UNKNOWN),
            .managed = enum_or(row[SAMPLE_MANAGED], MANAGED_PLACE_COUNT, MANAGED_ABSENT),
            .gil = enum_or(row[SAMPLE_GIL], GIL_STATE_COUNT, GIL_UNKNOWN),
            .state_match = enum_or(row[SAMPLE_STATE_MATCH], THREAD_MATCH_COUNT, MATCH_NOT_FOUND),
            .pthread_match =
                enum_or(row[SAMPLE_PTHREAD_MATCH], THREAD_MATCH_COUNT, MATCH_NOT_FOUND),
        };
        if (!in->type)
            read_time(in, file, row, out);
        else if (heap)
            read_block(row, heap, out);
        if (file->damaged_chunks && out->end == END_ROOT &&
            is_rooted_in(&recording->tables, out->stack, recording->damaged_stack))
            out->end = END_UNREADABLE_FILE;
        return true;
    }
    return false;
}

// An open wait lasts for as long as its thread is known to have been there.
static bool next_provisional(struct sample_reader *in, const struct recording_file *file,
                             struct sample *out)
{
    while (provisional_next(&in->provisional, out)) {
        u64 end_ns = min_u64(file->offset_ns + file->duration_ns,
                             in->recording->threads.items[out->thread].end_ns);
        if (!out->weight)
            out->weight = end_ns - min_u64(end_ns, out->time_ns);
        if (out->weight)
            return true;
    }
    return false;
}

bool sample_reader_next(struct sample_reader *in, struct sample *out)
{
    for (; in->file < in->recording->files.count; in->file++) {
        const struct recording_file *file = &in->recording->files.items[in->file];
        while (next_row(in, file, out)) {
            if (in->rows_are_provisional) {
                provisional_add(&in->provisional, out);
                continue;
            }
            if (file->has_provisional && !file->finished)
                provisional_supersede(&in->provisional, out);
            return true;
        }
        if (next_provisional(in, file, out))
            return true;
        provisional_free(&in->provisional);
        in->next_chunk = 0;
        recording_release_file(in->recording, file);
    }
    return false;
}

void sample_reader_free(struct sample_reader *in)
{
    provisional_free(&in->provisional);
    chunk_codec_free(&in->codec);
    buffer_free(&in->raw);
    vector_free(&in->rows.cells);
}

#include "export/timeline/track_reader.h"

#include "base/scope.h"

enum { MAX_PACKED_SAMPLES = 1 << 21 }; // About 16 MB.

static struct track_sample shorten(const struct sample *sample, u64 count)
{
    return (struct track_sample){ sample->time_ns, sample->weight, count, sample->stack,
                                  sample->state == STATE_ON_CPU };
}

static void drop_packed(struct track_reader *in)
{
    for (size_t i = 0; i < in->packed.count; i++)
        buffer_free(&in->packed.items[i].bytes);
    in->packed.count = 0;
}

static void pack_from(struct track_reader *in, size_t first)
{
    const struct tracks *tracks = in->tracks;
    size_t end = first;
    for (u64 samples = 0; end < tracks->list.count; end++) {
        samples += tracks->list.items[end].samples;
        if (samples > MAX_PACKED_SAMPLES)
            break;
    }
    drop_packed(in);
    in->first_packed = first;
    vector_resize(&in->packed, end - first);

    scoped(profile_reader_free) struct profile_reader samples = profile_read(tracks->profile);
    for (struct sample sample; profile_reader_next(&samples, &sample);) {
        size_t index = tracks->by_thread_id.items[sample.thread];
        if (index < first || index >= end)
            continue;
        struct packed_track *track = &in->packed.items[index - first];
        buffer_add_varint(&track->bytes, sample.time_ns - track->last.time_ns);
        buffer_add_varint(&track->bytes, sample.weight ^ track->last.weight);
        buffer_add_varint(&track->bytes, samples.count);
        buffer_add_varint(&track->bytes, 2 * (u64)sample.stack + (sample.state == STATE_ON_CPU));
        track->last = shorten(&sample, samples.count);
    }
}

void track_reader_start(struct track_reader *in, const struct track *track)
{
    profile_reader_free(&in->stream);
    in->stream = profile_read(in->tracks->profile);
    in->streamed = track->samples > MAX_PACKED_SAMPLES ? track->thread : 0;
    in->cursor = (struct cursor){ 0 };
    in->last = (struct track_sample){ 0 };
    if (in->streamed || track_is_empty(track))
        return;

    size_t index = in->tracks->by_thread_id.items[track->thread];
    if (index < in->first_packed || index >= in->first_packed + in->packed.count)
        pack_from(in, index);
    in->cursor = cursor_over(buffer_bytes(&in->packed.items[index - in->first_packed].bytes));
}

bool track_reader_next(struct track_reader *in, struct track_sample *out)
{
    for (struct sample sample; in->streamed && profile_reader_next(&in->stream, &sample);) {
        if (sample.thread == in->streamed) {
            *out = shorten(&sample, in->stream.count);
            return true;
        }
    }
    if (!cursor_left(&in->cursor))
        return false;
    in->last.time_ns += cursor_varint(&in->cursor);
    in->last.weight ^= cursor_varint(&in->cursor);
    in->last.count = cursor_varint(&in->cursor);
    u64 stack_and_tick = cursor_varint(&in->cursor);
    in->last.stack = (stack_id)(stack_and_tick / 2);
    in->last.is_tick = stack_and_tick % 2;
    *out = in->last;
    return true;
}

void track_reader_free(struct track_reader *in)
{
    drop_packed(in);
    vector_free(&in->packed);
    profile_reader_free(&in->stream);
}

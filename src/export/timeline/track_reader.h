// Reads one track's samples at a time, for the formats that list each thread apart. One pass over
// the recording serves a run of neighbouring tracks, whose samples it packs into a bounded amount
// of memory. A track that is too long for that is read from the recording each time.
//
//     scoped(track_reader_free) struct track_reader in = { .tracks = &tracks };
//     track_reader_start(&in, track);
//     for (struct track_sample sample; track_reader_next(&in, &sample);) ...
#pragma once

#include "base/cursor.h"
#include "export/timeline/tracks.h"

struct track_sample {
    u64 time_ns;
    u64 weight;
    u64 count; // As in a profile_reader.
    stack_id stack;
    bool is_tick;
};

struct packed_track {
    struct buffer bytes;
    struct track_sample last;
};

struct track_reader {
    const struct tracks *tracks;
    size_t first_packed; // The index of the track in packed.items[0].
    vector(struct packed_track) packed;

    thread_id streamed; // The track's thread if it is read from `stream`, else 0.
    struct profile_reader stream;
    struct cursor cursor;
    struct track_sample last;
};

// `track` is in the list, or has no samples. Go through the list in order, starting each track as
// often as needed.
void track_reader_start(struct track_reader *in, const struct track *track);
bool track_reader_next(struct track_reader *in, struct track_sample *out);
void track_reader_free(struct track_reader *in);

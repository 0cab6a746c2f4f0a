// Recordings in gzip. A recorder that is killed leaves its stream unfinished, and another file may
// have been joined on right behind it.
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

bool gunzip_applies(struct bytes bytes);

// Whether they start with a gzip member that starts with a recording.
bool gunzip_finds_recording(struct bytes bytes);

enum gunzip_status {
    GUNZIP_OK, // Perhaps unfinished.
    GUNZIP_DAMAGED,
    GUNZIP_TOO_LARGE,
};

// Appends what the gzip members at the cursor hold, as far as they can be read, until `out` would
// have more than `limit` bytes. It leaves the cursor at the end, or at a plain recording.
enum gunzip_status gunzip(struct cursor *in, size_t limit, struct buffer *out);

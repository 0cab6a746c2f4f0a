// Reads a recording while it is being written. Each advance takes in the whole flushes that have
// been added since the last, and costs in proportion to them. The tables grow; a sample_reader over
// the recording gives only the samples of the latest advance. Rows of what still runs have no
// end_ns.
#pragma once

#include "recording/recording.h"

struct tail_reader {
    struct recording *recording;
    int fd;
    u64 size;            // Of what has been taken in.
    struct buffer fresh; // The bytes of the latest advance.
    bool renamed;        // The latest advance changed frames that were already there.
    struct loader *loader;
};

// `fd` stays the caller's and keeps its position. It is a file that this program writes.
void tail_reader_open(struct tail_reader *tail_reader, int fd);
void tail_reader_close(struct tail_reader *tail_reader);

must_use struct error *tail_reader_advance(struct tail_reader *tail_reader);

// Writes all that has been taken in as a finished recording. False, with errno set, on failure.
must_use bool tail_reader_save(const struct tail_reader *tail_reader, int out_fd);

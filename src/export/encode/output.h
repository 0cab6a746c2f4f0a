// A stream to a file or to standard output, gzipped on request. A regular file is written beside
// its place and moved there at the end, so a failure leaves the old one and nothing else.
//
// Writers append to `buffer` in any way they like, and call output_drain now and then to keep it
// small. The first failure is kept for output_finish. An output of all zeros, never opened, keeps
// everything in its buffer.
#pragma once

#include "base/buffer.h"
#include "base/fs/safe_path.h"

struct output {
    struct buffer buffer;
    u32 source_files; // How many the writer has copied text from, which the user is to be told.
    bool keeps_old;   // Set it once it is open, to keep what it replaces as NAME.old.

    int fd;
    char *name;
    struct safe_path place; // Closed when writing in place.
    char *temporary_name;   // In the place's folder; NULL while the file has none.
    struct z_stream_s *gzip;
    struct error *failure;
};

// "-" is standard output. Close it after a failure too.
must_use struct error *output_open(struct output *out, const char *path, bool gzip);

// Writes in place, to a copy of `fd`. `name` is for messages.
must_use struct error *output_open_fd(struct output *out, int fd, const char *name);

// Passes the buffer on, if it has grown large.
void output_drain(struct output *out);

must_use struct error *output_finish(struct output *out);

// Discards a file that was not finished.
void output_close(struct output *out);

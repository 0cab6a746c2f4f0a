// Reads a source file that a recording names, to put it in a page that may get shared. The
// recording chooses the path and is not trusted, so only what looks like a program's text is read.
#pragma once

#include "base/buffer.h"
#include "recording/model.h"

enum { SOURCE_FILE_MAX_SIZE = 2 << 20 };

struct source_file {
    struct buffer text;
    u64 line_count;
    u64 modified_unix_ns;
};

// NULL, or else why the file is left out, as a phrase like "it was not found". Free `out->text`
// either way. `process` is one that ran the file's code.
const char *source_file_read(const char *path, const struct process_row *process,
                             struct source_file *out);

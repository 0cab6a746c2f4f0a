// Reads a source file that a recording names. The recording chooses the path and is not trusted,
// so only what looks like a program's text is read.
#pragma once

#include "base/buffer.h"
#include "recording/recording.h"

enum { SOURCE_FILE_MAX_SIZE = 2 << 20 };

struct source_file {
    struct buffer text;
    u64 line_count;
    u64 modified_unix_ns;
};

// A page may get shared, so it takes fewer files than the user's own terminal does.
enum source_audience { SOURCE_FOR_USER, SOURCE_FOR_OTHERS };

// NULL, or else why the file is left out, as a phrase like "it was not found". Free `out->text`
// either way. `process` is one that ran the file's code.
const char *source_file_read(const char *path, const struct process_row *process,
                             enum source_audience audience, struct source_file *out);

// Whether its lines may have moved since they were recorded.
static inline bool source_file_is_newer(const struct source_file *file,
                                        const struct recording *recording)
{
    return file->modified_unix_ns > recording->start_unix_ns + recording->duration_ns;
}

// The export formats. Each is one function that streams a profile.
#pragma once

#include "analysis/profile.h"
#include "export/encode/output.h"

struct format {
    const char *name;
    const char *alias;   // May be NULL.
    const char *summary; // For --help.
    // File endings, less any ".gz", that mean this format and no other.
    const char *endings[4];
    const char *default_path; // For `export` without -o; "-" for the text formats.
    bool always_gzip;
    bool merges_threads; // See struct selection.
    // A failure to write is reported by output_finish, not here.
    struct error *(*write)(const struct profile *profile, struct output *out);
};

// The formats in order, then NULL.
const struct format *format_at(size_t index);

// Both give NULL for none.
const struct format *format_by_name(const char *name);
const struct format *format_by_ending(const char *path);

// Opens `out` as the format and the path's ending ask. Close it after a failure too.
must_use struct error *format_open(const struct format *format, const char *path,
                                   struct output *out);

// Writes the whole export and finishes `out`.
must_use struct error *format_write(const struct format *format, const struct profile *profile,
                                    struct output *out);

// The formats that are one source file each. The others have a folder and a header of their own.
struct error *folded_write(const struct profile *profile, struct output *out);
struct error *samples_write(const struct profile *profile, struct output *out);
struct error *speedscope_write(const struct profile *profile, struct output *out);
struct error *pprof_write(const struct profile *profile, struct output *out);

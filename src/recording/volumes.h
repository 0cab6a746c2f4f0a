// Finds the recordings in a file. It is one as a rule, but `cat` makes a file of several, and any
// of them may be in gzip or cut short.
#pragma once

#include "base/error.h"
#include "recording/spill_file.h"

// One recording in a file, from its header on.
struct volume {
    char *path;
    struct bytes bytes; // In the spill file.
    bool is_mapped;     // By spill_file_map.
    bool has_bad_gzip;  // So it may end before its recorder did.
    u32 format_version;
    u32 owner_uid;
    u32 siblings; // How many volumes its file has.
    u64 identity; // Of its file.

    // For copies.c.
    u64 session_hash; // Of all that a copy shares of its first session. 0 if it has none.
    u64 intact_size;
    bool is_damaged, is_original;
};

typedef vector(struct volume) volume_vector;

// Appends at least one volume, or else none and fails.
must_use struct error *volumes_find(struct spill_file *spill_file, const char *path,
                                    volume_vector *out);

// Gives back the pages of a volume's bytes, which stay readable.
void volume_release(const struct spill_file *spill_file, const struct volume *volume);

void volumes_free(volume_vector *volumes);

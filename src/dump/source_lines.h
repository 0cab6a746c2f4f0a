// The text of the lines that frames are at. The target chooses the paths, so a file is opened with
// the rights of the target's user, and only if it is a regular file of text.
#pragma once

#include "base/fs/target_root.h"
#include "dump/dump.h"

struct source_access {
    const struct root *root;
    const char *folder;    // What a relative path starts from, or NULL if that is unknown.
    u64 not_after_unix_ns; // A file that was written later may not be what runs.
};

// Sets the `source` of each frame that has one, to a text that is kept in `texts`.
void source_lines_add(struct dump_process *process, const struct source_access *access,
                      struct interner *texts);

// Tells the versions of a source file apart.
#pragma once

#include "base/fs/target_root.h"
#include "base/map.h"

// A number that changes when the file does, or 0 if there is no such file. `revisions` is a
// map_of(u64, u32) that remembers the first answer: a process keeps the code that it has loaded.
u32 source_revision(struct map *revisions, const struct root *root, const char *file);

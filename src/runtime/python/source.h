// What the target's source files add to the name of a frame. `root` is the target's.
#pragma once

#include "base/buffer.h"
#include "base/fs/target_root.h"
#include "base/map.h"

// The part of `file` from its top package on. `packages` is a map_of(u64, bool) that remembers
// which folders are packages.
const char *python_short_file(struct map *packages, const struct root *root, const char *file);

// Code objects have no qualified name before 3.11. If `file` defines `name` at `first_line`, this
// appends what comes before it in that name, like "Class.method.<locals>.".
void python_add_qualifier(const struct root *root, const char *file, u32 first_line,
                          const char *name, struct buffer *out);

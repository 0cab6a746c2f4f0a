// Paths as texts: how much of their ends it takes to tell them apart. No file is looked at.
#pragma once

#include "base/interner.h"

// The path without "." and "x/..", so that a header has one name however it was included. The
// result is `path` itself, or is kept in `texts`.
const char *path_tidy(const char *path, struct interner *texts);

// The last `depth` parts, or all of the path if it has no more.
const char *path_tail(const char *path, u32 depth);

// Whether `tail` is the path, or some of its last parts.
bool path_has_tail(const char *path, const char *tail);

struct spelled_path {
    const char *path;
    const char *spelled;
};

// Puts folders of `path` in front of each `spelled` until those of different paths differ.
void paths_spell_apart(struct spelled_path *paths, size_t count);

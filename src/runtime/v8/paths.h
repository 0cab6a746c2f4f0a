// The files that scripts come from.
#pragma once

#include "base/buffer.h"
#include "base/fs/target_root.h"

// The path that a script's name or a URL in a source map stands for. A relative URL counts from the
// folder of the path `base`, unless that is NULL. Any other URL, such as node:fs, stays as it is.
// The caller frees the result.
char *script_path_resolve(const char *base, const char *url);

// The end of `path` that reports show: from a dependency's name on, or from the folder of the
// nearest package.json.
const char *script_path_shorten(const struct root *root, const char *path);

// Appends the source map of the script at `path`. `url` is the one that the script names, or "".
// The caller frees the result, which is the map's own path, or NULL if there is no map.
char *script_path_read_map(const struct root *root, const char *path, const char *url,
                           struct buffer *out);

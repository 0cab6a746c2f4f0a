#include "analysis/identity/paths.h"

#include <string.h>

#include "base/scope.h"
#include "base/text.h"

enum { FOLDERS_ADDED_MAX = 32 }; // Beyond that, a path is spelled whole.

const char *path_tidy(const char *path, struct interner *texts)
{
    if (!strstr(path, "./") && !strstr(path, "//"))
        return path;
    scoped(buffer_free) struct buffer tidy = { 0 };
    size_t fixed = 0; // What no ".." can take back.
    if (*path == '/')
        buffer_add_byte(&tidy, '/'), fixed++;
    for (size_t size; *(path += strspn(path, "/")); path += size) {
        size = strcspn(path, "/");
        bool is_up = size == 2 && text_starts_with(path, "..");
        if (is_up && tidy.count > fixed) {
            for (tidy.count--; tidy.count > fixed && vector_last(&tidy) != '/';)
                tidy.count--;
        } else if (size != 1 || *path != '.') {
            buffer_add(&tidy, path, size + (path[size] == '/'));
            fixed = is_up ? tidy.count : fixed;
        }
    }
    return interner_keep_text(texts, buffer_text(&tidy));
}

const char *path_tail(const char *path, u32 depth)
{
    const char *slash = strchr(path, 0);
    while (depth-- && slash)
        slash = memrchr(path, '/', (size_t)(slash - path));
    return slash ? slash + 1 : path;
}

bool path_has_tail(const char *path, const char *tail)
{
    if (!*tail || !text_ends_with(path, tail))
        return false;
    size_t size = strlen(path) - strlen(tail);
    return !size || path[size - 1] == '/';
}

static u32 depth_of(const char *path)
{
    u32 depth = 1;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

// The paths that are spelled in one way.
struct spelling_use {
    const char *path;
    bool is_shared;
};

// False if there was nothing to add.
static bool add_folder(struct spelled_path *paths, size_t count, bool all_at_once)
{
    scoped(map_free) struct map uses = map_of(u64, struct spelling_use);
    for (size_t i = 0; i < count; i++) {
        struct spelling_use *use = map_insert(&uses, &(u64){ text_hash(paths[i].spelled) }, NULL);
        use->is_shared |= use->path && !text_equal(use->path, paths[i].path);
        use->path = paths[i].path;
    }
    bool added = false;
    for (struct spelled_path *at = paths; at < paths + count; at++) {
        const struct spelling_use *use = map_find(&uses, &(u64){ text_hash(at->spelled) });
        if (!use->is_shared || text_equal(at->spelled, at->path))
            continue;
        at->spelled = all_at_once ? at->path : path_tail(at->path, depth_of(at->spelled) + 1);
        added = true;
    }
    return added;
}

void paths_spell_apart(struct spelled_path *paths, size_t count)
{
    for (u32 round = 0; count > 1 && add_folder(paths, count, round >= FOLDERS_ADDED_MAX);)
        round++;
}

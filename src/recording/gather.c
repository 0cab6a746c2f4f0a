#include "recording/gather.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/scope.h"
#include "base/text.h"
#include "recording/copies.h"

// A folder that came through a Mac has a "._" file beside each of its own.
enum { MAX_NAMED_SKIPS = 5 };

// An agent may be at work in the folder: its newest file can be empty, and its oldest gone.
static struct error *add_member(struct gathering *gathering, struct spill_file *spill_file,
                                const char *path)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode))
        return error_new("%s is a folder", path);
    if (exists && S_ISREG(status.st_mode) && !status.st_size)
        return NULL;
    struct error *err = volumes_find(spill_file, path, &gathering->volumes);
    if (err && err->code == ENOENT && lstat(path, &status) < 0)
        error_free(take(err));
    return err;
}

static struct error *add_folder(struct gathering *gathering, struct spill_file *spill_file,
                                const char *path, struct time_span span)
{
    scoped(folder_members_free) folder_members members = { 0 };
    struct error *err = folder_list_readable(path, &members);
    if (err)
        return err;
    size_t volumes_before = gathering->volumes.count;
    bool has_others = false;
    scoped(memory_free) char *first_problem = NULL;
    for (size_t i = 0; i < members.count; i++) {
        if (!time_spans_overlap(members.items[i].span, span)) {
            has_others = true;
            continue;
        }
        scoped(memory_free) char *member = text_format("%s/%s", path, members.items[i].name);
        if (!(err = add_member(gathering, spill_file, member)))
            continue;
        if (gathering->skipped++ < MAX_NAMED_SKIPS)
            vector_push(&gathering->warnings, text_format("%s; it was skipped", err->message));
        first_problem = first_problem ?: text_copy(err->message);
        error_free(err);
    }
    if (gathering->volumes.count > volumes_before || has_others)
        return NULL;
    return first_problem ? error_new("%s is a folder with no .sl recording that can be read: %s",
                                     path, first_problem)
                         : error_new("%s is a folder with no .sl recording", path);
}

static void warn_of_the_rest(struct gathering *gathering)
{
    if (gathering->skipped > MAX_NAMED_SKIPS) {
        size_t more = gathering->skipped - MAX_NAMED_SKIPS;
        vector_push(&gathering->warnings,
                    text_format("%zu more file%s could not be read", more, text_plural(more)));
    }
    const volume_vector *copies = &gathering->copies;
    if (copies->count == 1)
        vector_push(
            &gathering->warnings,
            text_format("%s repeats a recording, which is counted once", copies->items[0].path));
    else if (copies->count)
        vector_push(&gathering->warnings,
                    text_format("%s and %zu more repeat recordings, which are counted once",
                                copies->items[0].path, copies->count - 1));
}

struct error *gather(struct gathering *out, struct spill_file *spill_file, const char *const *paths,
                     size_t count, struct time_span span)
{
    for (size_t i = 0; i < count; i++) {
        struct stat status;
        bool is_folder = stat(paths[i], &status) == 0 && S_ISDIR(status.st_mode);
        struct error *err = is_folder ? add_folder(out, spill_file, paths[i], span)
                                      : volumes_find(spill_file, paths[i], &out->volumes);
        if (err)
            return err;
    }
    copies_drop(spill_file, &out->volumes, &out->copies);
    warn_of_the_rest(out);
    return NULL;
}

void gathering_free(struct gathering *gathering)
{
    volumes_free(&gathering->volumes);
    volumes_free(&gathering->copies);
    for (size_t i = 0; i < gathering->warnings.count; i++)
        free(gathering->warnings.items[i]);
    vector_free(&gathering->warnings);
}

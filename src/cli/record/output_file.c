#include "cli/record/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/fs/user_credentials.h"
#include "base/scope.h"
#include "base/text.h"

int destination_standard_stream(const char *path)
{
    static const int streams[] = { STDOUT_FILENO, STDERR_FILENO, STDIN_FILENO };

    if (text_equal(path, "-"))
        return STDOUT_FILENO;
    struct stat named;
    if (lstat(path, &named) < 0 || !S_ISLNK(named.st_mode) ||
        !user_credentials_is_trusted(named.st_uid) || stat(path, &named) < 0)
        return -1;
    for (size_t i = 0; i < array_count(streams); i++) {
        struct stat stream;
        if (fstat(streams[i], &stream) == 0 && stream.st_dev == named.st_dev &&
            stream.st_ino == named.st_ino)
            return streams[i];
    }
    return -1;
}

// Takes `fd`, which is -1 if it could not be opened.
static struct error *use_stream(struct destination *destination, const char *path, int fd)
{
    destination->fd = fd;
    if (fd < 0)
        return error_from_errno("cannot write %s", path);
    return isatty(fd) ? error_new("cannot write a recording to a terminal") : NULL;
}

struct error *destination_open(struct destination *destination, const char *path)
{
    *destination = (struct destination){ .fd = -1 };
    int stream = destination_standard_stream(path);
    if (stream >= 0)
        return use_stream(destination, path, fcntl(stream, F_DUPFD_CLOEXEC, 0));
    scoped(safe_path_close) struct safe_path end;
    struct error *err = safe_path_find(&end, path, true);
    if (err)
        return err;
    if (safe_path_is_stream(&end))
        return use_stream(destination, path, safe_path_open_stream(&end));
    if (!safe_path_is_writable(&end))
        return error_from_errno("cannot write %s", path);

    // A link to an earlier recording is set aside as that would be.
    err = safe_path_find(&destination->place, path, false);
    if (err)
        return err;
    destination->fd = safe_path_create_beside(&destination->place, 0600, &destination->temporary);
    if (destination->fd < 0)
        return error_from_errno("cannot write %s", path);
    user_credentials_hand_over(destination->fd);
    destination->path = text_copy(path);
    return NULL;
}

struct error *destination_place(struct destination *destination)
{
    if (!destination->path)
        return NULL;
    destination->is_placed = true;
    if (safe_path_fill(&destination->place, destination->fd, &destination->temporary, true))
        return NULL;
    struct error *err = error_from_errno("cannot replace %s", destination->path);
    if (!destination->temporary)
        return err;
    scoped(memory_free) char *path = safe_path_beside(&destination->place, destination->temporary);
    return error_hint(err, "The recording is in %s.", path);
}

static bool has_name(const struct stat *ours, int folder_fd, const char *path)
{
    struct stat named;
    return fstatat(folder_fd, path, &named, 0) == 0 && named.st_dev == ours->st_dev &&
           named.st_ino == ours->st_ino;
}

struct error *destination_check(const struct destination *destination)
{
    struct stat ours;
    if (!destination->is_placed || fstat(destination->fd, &ours) < 0 ||
        has_name(&ours, AT_FDCWD, destination->path))
        return NULL;
    return error_new("%s was %s during the recording", destination->path,
                     ours.st_nlink ? "renamed" : "removed");
}

void destination_remove(const struct destination *destination)
{
    const struct safe_path *place = &destination->place;
    struct stat ours;
    if (destination->is_placed && fstat(destination->fd, &ours) == 0 &&
        has_name(&ours, place->folder_fd, place->name))
        unlinkat(place->folder_fd, place->name, 0);
}

void destination_close(struct destination *destination)
{
    fd_close(&destination->fd);
    if (destination->temporary && !destination->is_placed)
        unlinkat(destination->place.folder_fd, destination->temporary, 0);
    safe_path_close(&destination->place);
    free(take(destination->temporary));
    free(take(destination->path));
}

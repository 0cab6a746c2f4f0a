#include "app/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/rights.h"
#include "base/scope.h"
#include "base/text.h"

int destination_standard_stream(const char *path)
{
    static const int streams[] = { STDOUT_FILENO, STDERR_FILENO, STDIN_FILENO };

    if (text_equal(path, "-"))
        return STDOUT_FILENO;
    struct stat named;
    if (lstat(path, &named) < 0 || !S_ISLNK(named.st_mode) || !rights_is_trusted(named.st_uid) ||
        stat(path, &named) < 0)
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
    scoped(place_close) struct place end;
    struct error *err = place_find(&end, path, true);
    if (err)
        return err;
    if (place_is_stream(&end))
        return use_stream(destination, path, place_open_stream(&end));
    if (!place_is_writable(&end))
        return error_from_errno("cannot write %s", path);

    // A link to an earlier recording is set aside as that would be.
    err = place_find(&destination->place, path, false);
    if (err)
        return err;
    scoped(memory_free) char *name = NULL;
    destination->fd = place_create_beside(&destination->place, 0600, &name);
    if (destination->fd < 0)
        return error_from_errno("cannot write %s", path);
    rights_hand_over(destination->fd);
    destination->path = text_copy(path);
    destination->temporary = place_path_beside(&destination->place, name);
    return NULL;
}

struct error *destination_place(struct destination *destination)
{
    if (!destination->temporary)
        return NULL;
    int folder = destination->place.folder_fd;
    const char *name = destination->place.name;
    scoped(memory_free) char *old = text_format("%s.old", name);
    scoped(memory_free) char *temporary = take(destination->temporary);
    if ((renameat(folder, name, folder, old) < 0 && errno != ENOENT) ||
        renameat(folder, text_base_name(temporary), folder, name) < 0)
        return error_hint(error_from_errno("cannot replace %s", destination->path),
                          "The recording is in %s.", temporary);
    return NULL;
}

struct error *destination_check(const struct destination *destination)
{
    struct stat ours;
    struct stat named;
    if (!destination->path || destination->temporary || fstat(destination->fd, &ours) < 0 ||
        (stat(destination->path, &named) == 0 && named.st_dev == ours.st_dev &&
         named.st_ino == ours.st_ino))
        return NULL;
    return error_new("%s was %s during the recording", destination->path,
                     ours.st_nlink ? "renamed" : "removed");
}

void destination_close(struct destination *destination)
{
    fd_close(&destination->fd);
    if (destination->temporary)
        unlinkat(destination->place.folder_fd, text_base_name(destination->temporary), 0);
    place_close(&destination->place);
    free(take(destination->temporary));
    free(take(destination->path));
}

#include "app/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/scope.h"
#include "base/text.h"

void destination_hand_over(int fd)
{
    const char *uid = getenv("SUDO_UID");
    const char *gid = getenv("SUDO_GID");
    if (geteuid() != 0 || !uid || !gid)
        return;
    // Some file systems have no owners, and the file is as good without one.
    int ignored = fchown(fd, (uid_t)strtoul(uid, NULL, 10), (gid_t)strtoul(gid, NULL, 10));
    (void)ignored;
}

int destination_standard_stream(const char *path)
{
    static const int streams[] = { STDOUT_FILENO, STDERR_FILENO, STDIN_FILENO };

    if (text_equal(path, "-"))
        return STDOUT_FILENO;
    struct stat named;
    if (lstat(path, &named) < 0 || !S_ISLNK(named.st_mode) || stat(path, &named) < 0)
        return -1;
    for (size_t i = 0; i < array_count(streams); i++) {
        struct stat stream;
        if (fstat(streams[i], &stream) == 0 && stream.st_dev == named.st_dev &&
            stream.st_ino == named.st_ino)
            return streams[i];
    }
    return -1;
}

static struct error *open_stream(struct destination *destination, const char *path, int stream)
{
    destination->fd = stream >= 0 ? fcntl(stream, F_DUPFD_CLOEXEC, 0)
                                  : open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    if (destination->fd < 0)
        return error_from_errno("cannot write %s", path);
    return isatty(destination->fd) ? error_new("cannot write a recording to a terminal") : NULL;
}

struct error *destination_open(struct destination *destination, const char *path)
{
    *destination = (struct destination){ .fd = -1 };
    struct stat status;
    int stream = destination_standard_stream(path);
    if (stream >= 0 || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return open_stream(destination, path, stream);
    if (access(path, W_OK) < 0 && (errno != ENOENT || !*text_base_name(path)))
        return error_from_errno("cannot write %s", path);

    int folder_size = (int)(text_base_name(path) - path);
    scoped(memory_free) char *temporary = text_format("%.*s.stackline-XXXXXX", folder_size, path);
    destination->fd = mkostemp(temporary, O_CLOEXEC);
    if (destination->fd < 0)
        return error_from_errno("cannot write %s", path);
    destination_hand_over(destination->fd);
    destination->path = text_copy(path);
    destination->temporary = take(temporary);
    return NULL;
}

struct error *destination_place(struct destination *destination)
{
    if (!destination->temporary)
        return NULL;
    scoped(memory_free) char *old = text_format("%s.old", destination->path);
    scoped(memory_free) char *temporary = take(destination->temporary);
    if ((rename(destination->path, old) < 0 && errno != ENOENT) ||
        rename(temporary, destination->path) < 0)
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
        unlink(destination->temporary);
    free(take(destination->temporary));
    free(take(destination->path));
}

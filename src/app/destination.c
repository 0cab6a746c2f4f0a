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

static struct error *open_stream(struct destination *destination, const char *path)
{
    destination->fd = text_equal(path, "-") ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                            : open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    if (destination->fd < 0)
        return error_from_errno("cannot write %s", path);
    return isatty(destination->fd) ? error_new("cannot write a recording to a terminal") : NULL;
}

struct error *destination_open(struct destination *destination, const char *path)
{
    *destination = (struct destination){ .fd = -1 };
    struct stat status;
    if (text_equal(path, "-") || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return open_stream(destination, path);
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

void destination_close(struct destination *destination)
{
    fd_close(&destination->fd);
    if (destination->temporary)
        unlink(destination->temporary);
    free(take(destination->temporary));
    free(take(destination->path));
}

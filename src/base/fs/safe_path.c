#include "base/fs/safe_path.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/statfs.h>

#include "base/clock.h"
#include "base/fs/user_credentials.h"
#include "base/scope.h"
#include "base/text.h"

enum { LINKS_MAX = 40 };

struct path_walk {
    struct safe_path *place;
    const char *wanted; // For messages.
    struct buffer done; // The path of the place's folder, with a '/' at its end unless it is empty.
    char *rest;
    u32 links;
    mode_t folder_mode; // Unless it is 0, what is missing is made, as a folder.
};

static void path_walk_free(struct path_walk *walk)
{
    buffer_free(&walk->done);
    free(walk->rest);
}

static struct error *walk_failure(const struct path_walk *walk)
{
    return error_from_errno("cannot write %s", walk->wanted);
}

static struct error *check_owner(struct path_walk *walk, const char *name)
{
    const struct stat *status = &walk->place->status;
    if (S_ISREG(status->st_mode) || S_ISDIR(status->st_mode) || geteuid() != 0 ||
        user_credentials_is_trusted(status->st_uid))
        return NULL;
    const char *kind = S_ISLNK(status->st_mode) ? "link" : "pipe or device";
    return error_hint(error_new("cannot write %s: %s%s is a %s that belongs to user %u",
                                walk->wanted, buffer_text(&walk->done), name, kind, status->st_uid),
                      "That user could make root write anywhere. Choose another path.");
}

// Makes `name` the place's handle, or leaves none if there is no such file.
static bool look_at(struct safe_path *place, const char *name, int flags)
{
    fd_close(&place->handle);
    place->status = (struct stat){ 0 };
    place->handle = openat(place->folder_fd, name, O_PATH | O_CLOEXEC | flags);
    return place->handle >= 0 ? fstat(place->handle, &place->status) == 0 : errno == ENOENT;
}

// Goes on with `rest`, which it takes.
static bool continue_with(struct path_walk *walk, char *rest)
{
    free(walk->rest);
    walk->rest = rest;
    if (*rest != '/')
        return true;
    walk->done.count = 0;
    buffer_add_byte(&walk->done, '/');
    fd_close(&walk->place->folder_fd);
    walk->place->folder_fd = open("/", O_PATH | O_CLOEXEC);
    return walk->place->folder_fd >= 0;
}

static bool follow_link(struct path_walk *walk, const char *after)
{
    char target[PATH_MAX];
    ssize_t size = readlinkat(walk->place->handle, "", target, sizeof(target));
    if (size > 0 && ++walk->links > LINKS_MAX)
        errno = ELOOP;
    return size > 0 && walk->links <= LINKS_MAX &&
           continue_with(walk, text_format("%.*s%s", (int)size, target, after));
}

// The kernel makes the links under /proc, and they may lead where no path does, as to a pipe.
static bool is_kernel_link(const struct safe_path *place)
{
    struct statfs system;
    return S_ISLNK(place->status.st_mode) && fstatfs(place->handle, &system) == 0 &&
           system.f_type == PROC_SUPER_MAGIC;
}

static bool make_folder(const struct path_walk *walk, const char *name, bool is_last)
{
    struct safe_path *place = walk->place;
    bool made = mkdirat(place->folder_fd, name, is_last ? walk->folder_mode : 0755) == 0;
    if (!made && errno != EEXIST)
        return false;
    scoped(fd_close) int fd =
        openat(place->folder_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (made && is_last && fd >= 0)
        user_credentials_hand_over(fd);
    return look_at(place, name, O_NOFOLLOW);
}

// Takes the next part of the path, and sets the place's path if it is the last.
static struct error *step(struct path_walk *walk, bool follow_last)
{
    struct safe_path *place = walk->place;
    const char *start = walk->rest + strspn(walk->rest, "/");
    const char *after = strchrnul(start, '/');
    scoped(memory_free) char *name =
        *start ? text_format("%.*s", (int)(after - start), start) : text_copy(".");
    if (!look_at(place, name, O_NOFOLLOW) || (place->handle < 0 && walk->folder_mode &&
                                              !make_folder(walk, name, !after[strspn(after, "/")])))
        return walk_failure(walk);

    bool follows = *after || follow_last;
    if (follows && is_kernel_link(place)) {
        if (!look_at(place, name, 0) ||
            (S_ISREG(place->status.st_mode) && !look_at(place, name, O_NOFOLLOW)))
            return walk_failure(walk);
    } else if (follows && place->handle >= 0) {
        struct error *err = check_owner(walk, name);
        if (err)
            return err;
    }
    if (follows && S_ISLNK(place->status.st_mode))
        return follow_link(walk, after) ? NULL : walk_failure(walk);

    if (!*after) {
        place->path = text_format("%s%s", buffer_text(&walk->done), name);
        place->name = text_base_name(place->path);
        return NULL;
    }
    if (!S_ISDIR(place->status.st_mode)) {
        errno = place->handle < 0 ? ENOENT : ENOTDIR;
        return walk_failure(walk);
    }
    buffer_printf(&walk->done, "%s/", name);
    fd_close(&place->folder_fd);
    place->folder_fd = take_fd(&place->handle);
    continue_with(walk, text_copy(after + strspn(after, "/")));
    return NULL;
}

static struct error *find(struct safe_path *place, const char *path, bool follow_last,
                          mode_t folder_mode)
{
    *place = (struct safe_path){ .folder_fd = AT_FDCWD, .handle = -1 };
    scoped(path_walk_free) struct path_walk walk = { .place = place,
                                                     .wanted = path,
                                                     .folder_mode = folder_mode };
    errno = ENOENT;
    if (!*path || !continue_with(&walk, text_copy(path)))
        return walk_failure(&walk);
    struct error *err = NULL;
    while (!err && !place->path)
        err = step(&walk, follow_last);
    if (err) {
        fd_close(&place->folder_fd);
        fd_close(&place->handle);
    }
    return err;
}

struct error *safe_path_find(struct safe_path *place, const char *path, bool follow_last)
{
    return find(place, path, follow_last, 0);
}

struct error *safe_path_open_folder(const char *path, mode_t mode, int *fd)
{
    scoped(safe_path_close) struct safe_path place;
    struct error *err = find(&place, path, true, mode);
    if (err)
        return err;
    *fd = openat(place.handle, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return *fd < 0 ? error_from_errno("cannot write %s", path) : NULL;
}

void safe_path_close(struct safe_path *place)
{
    if (!place->path)
        return;
    fd_close(&place->folder_fd);
    fd_close(&place->handle);
    free(place->path);
    *place = (struct safe_path){ 0 };
}

bool safe_path_is_stream(const struct safe_path *place)
{
    return place->status.st_mode && !S_ISREG(place->status.st_mode);
}

int safe_path_open_stream(const struct safe_path *place)
{
    char handle[32];
    snprintf(handle, sizeof(handle), "/proc/self/fd/%d", place->handle);
    return open(handle, O_WRONLY | O_CLOEXEC | O_NOCTTY);
}

bool safe_path_is_writable(const struct safe_path *place)
{
    return place->handle < 0 || faccessat(place->folder_fd, place->name, W_OK, 0) == 0;
}

// Nobody can foresee it, and whoever finds it after a kill can tell what it is.
static char *temporary_name(void)
{
    u64 number;
    if (getrandom(&number, sizeof(number), GRND_NONBLOCK) != sizeof(number))
        number = clock_now_ns();
    return text_format("stackline-%016" PRIx64 ".partial", number);
}

int safe_path_create_beside(const struct safe_path *place, mode_t mode, char **name)
{
    int fd = openat(place->folder_fd, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    if (fd >= 0)
        return fd;
    scoped(memory_free) char *chosen = temporary_name();
    fd = openat(place->folder_fd, chosen, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd >= 0)
        *name = take(chosen);
    return fd;
}

static bool link_as(const struct safe_path *place, int fd, const char *name)
{
    scoped(memory_free) char *handle = text_format("/proc/self/fd/%d", fd);
    return linkat(AT_FDCWD, handle, place->folder_fd, name, AT_SYMLINK_FOLLOW) == 0;
}

bool safe_path_fill(const struct safe_path *place, int fd, char **name, bool keeps_old)
{
    int folder = place->folder_fd;
    // Some file systems report a failed write only at a close.
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy >= 0 && close(copy) < 0)
        return false;
    if (!*name && link_as(place, fd, place->name))
        return true;
    if (!*name) {
        scoped(memory_free) char *chosen = temporary_name();
        if (!link_as(place, fd, chosen))
            return false;
        *name = take(chosen);
    }
    scoped(memory_free) char *old = text_format("%s.old", place->name);
    if ((keeps_old && renameat(folder, place->name, folder, old) < 0 && errno != ENOENT) ||
        renameat(folder, *name, folder, place->name) < 0)
        return false;
    free(take(*name));
    return true;
}

char *safe_path_beside(const struct safe_path *place, const char *name)
{
    return text_format("%.*s%s", (int)(place->name - place->path), place->path, name);
}

#include "target/root.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/scope.h"

struct root {
    int fd;
    u32 users;
};

// The mount counts too: another mount namespace can have other files under the same folder.
static bool is_our_root(int fd)
{
    struct statx theirs;
    struct statx ours;
    return statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &theirs) == 0 &&
           statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &ours) == 0 &&
           ours.stx_mask & STATX_MNT_ID && theirs.stx_mnt_id == ours.stx_mnt_id &&
           theirs.stx_ino == ours.stx_ino;
}

struct root *root_of_folder(const char *path)
{
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    struct root *root = memory_new(struct root);
    *root = (struct root){ .fd = fd, .users = 1 };
    return root;
}

struct root *root_open(u32 id)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%u/root", id);
    struct root *root = root_of_folder(path);
    if (root && is_our_root(root->fd))
        root_release(take(root));
    return root;
}

struct root *root_share(struct root *root)
{
    if (root)
        root->users++;
    return root;
}

void root_release(struct root *root)
{
    if (!root || --root->users)
        return;
    close(root->fd);
    free(root);
}

int root_fd(const struct root *root)
{
    return root ? root->fd : -1;
}

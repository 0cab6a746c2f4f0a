#include "base/root.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/scope.h"
#include "base/text.h"

struct root {
    int fd;              // -1 for our own folder.
    struct root *keeper; // Owns `fd`, unless it is NULL.
    u32 users;
    u32 id; // Of the live process, or 0.
    struct rights rights;
    _Atomic u32 later_uid; // Of a process that was root's at first.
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

static int folder_of(const struct root *root)
{
    return root ? root->fd : -1;
}

static struct root *root_new(u32 id, struct rights rights)
{
    struct root *root = memory_new(struct root);
    *root = (struct root){ .fd = -1, .users = 1, .id = id, .rights = rights };
    return root;
}

static struct rights last_known_rights(const struct root *root)
{
    if (!root)
        return (struct rights){ 0 };
    u32 later_uid = root->later_uid;
    return later_uid ? rights_without_groups(later_uid) : root->rights;
}

// Root's process may have given up its rights since we last looked. Should its pid have gone to
// another process, the answer is only the stricter for it.
static struct rights current_rights(const struct root *root)
{
    struct rights now;
    if (root && root->id && !root->rights.uid && rights_of_process(root->id, &now) && now.uid &&
        (!root->later_uid || root->later_uid == now.uid))
        return now;
    return last_known_rights(root);
}

static void borrow_folder(struct root *root, struct root *lender)
{
    root->fd = folder_of(lender);
    if (root->fd >= 0)
        root->keeper = root_share(lender->keeper ?: lender);
}

struct root *root_of_folder(const char *path, struct rights rights)
{
    int fd = path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (path && fd < 0)
        return NULL;
    struct root *root = root_new(0, rights);
    root->fd = fd;
    return root;
}

struct root *root_of_process(u32 id, struct root *before)
{
    struct rights rights;
    struct root *root =
        root_new(id, rights_of_process(id, &rights) ? rights : last_known_rights(before));
    char path[32];
    snprintf(path, sizeof(path), "/proc/%u/root", id);
    root->fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root->fd < 0)
        borrow_folder(root, before);
    else if (is_our_root(root->fd))
        fd_close(&root->fd);
    return root;
}

struct root *root_of_child(u32 pid, struct root *parent)
{
    if (parent && (parent->rights.uid || !parent->id))
        return root_share(parent);
    struct root *root = root_new(pid, (struct rights){ 0 });
    root->later_uid = parent ? parent->later_uid : 0;
    borrow_folder(root, parent);
    return root;
}

void root_note_user(struct root *root, u32 uid)
{
    if (root && root->id && uid && !root->rights.uid && !root->later_uid)
        root->later_uid = uid;
}

struct root *root_share(struct root *root)
{
    if (root)
        root->users++;
    return root;
}

void root_release(struct root *root)
{
    while (root && !--root->users) {
        struct root *keeper = root->keeper;
        if (!keeper)
            fd_close(&root->fd);
        free(root);
        root = keeper;
    }
}

bool root_is_foreign(const struct root *root)
{
    return folder_of(root) >= 0;
}

static struct rights on_host(const struct root *root, struct rights rights)
{
    return !rights.uid && root_is_foreign(root) ? rights_without_groups(RIGHTS_NOBODY) : rights;
}

u32 root_host_user(const struct root *root)
{
    return on_host(root, current_rights(root)).uid;
}

struct request {
    int folder_fd; // -1 for our own root.
    const char *path;
    int flags;
};

// Without openat2, the way to stay inside a root is to follow no link at all.
static int walk_without_links(int folder_fd, const char *path)
{
    scoped(memory_free) char *parts = text_copy(path);
    scoped(fd_close) int at = openat(folder_fd, ".", O_PATH | O_CLOEXEC);
    for (char *rest = parts, *part; at >= 0 && (part = strsep(&rest, "/"));) {
        if (text_equal(part, "..")) {
            errno = EXDEV;
            return -1;
        }
        if (*part) {
            scoped(fd_close) int parent = at;
            at = openat(parent, part, O_PATH | O_CLOEXEC | O_NOFOLLOW);
        }
    }
    return take_fd(&at);
}

// Such files pass for regular ones, but a read may block, consume something, or show our own
// memory.
static bool is_kernel_file(int fd)
{
    static const u32 kinds[] = { PROC_SUPER_MAGIC,   SYSFS_MAGIC,         DEBUGFS_MAGIC,
                                 TRACEFS_MAGIC,      SECURITYFS_MAGIC,    BPF_FS_MAGIC,
                                 CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC, EFIVARFS_MAGIC,
                                 PSTOREFS_MAGIC,     NSFS_MAGIC };
    struct statfs system;
    if (fstatfs(fd, &system) < 0)
        return false;
    for (size_t i = 0; i < array_count(kinds); i++) {
        if ((u32)system.f_type == kinds[i])
            return true;
    }
    return false;
}

static int open_requested(const void *context)
{
    const struct request *request = context;
    bool ours = request->folder_fd < 0;
    int flags = request->flags | O_PATH | O_CLOEXEC;
    struct open_how how = { .flags = (u64)flags,
                            .resolve = RESOLVE_NO_MAGICLINKS | (ours ? 0 : RESOLVE_IN_ROOT) };
    scoped(fd_close) int handle = (int)syscall(SYS_openat2, ours ? AT_FDCWD : request->folder_fd,
                                               request->path, &how, sizeof(how));
    if (handle < 0 && (errno == ENOSYS || errno == EPERM))
        handle = ours ? open(request->path, flags)
                      : walk_without_links(request->folder_fd, request->path);
    if (handle >= 0 && is_kernel_file(handle)) {
        errno = EINVAL;
        return -1;
    }
    return handle < 0 ? -1 : file_reopen_regular(handle);
}

int root_open_file_in(const struct root *root, int folder_fd, const char *path, int flags)
{
    struct rights rights = current_rights(root);
    return rights_open(&rights, folder_fd, open_requested,
                       &(struct request){ folder_fd, path, flags });
}

int root_open_file(const struct root *root, const char *path, int flags)
{
    return root_open_file_in(root, folder_of(root), path, flags);
}

int root_open_host_file(const struct root *root, const char *path)
{
    struct rights rights = on_host(root, current_rights(root));
    return rights_open(&rights, -1, open_requested, &(struct request){ -1, path, 0 });
}

int root_open_held_file(const struct root *root, const char *path)
{
    return open_requested(&(struct request){ folder_of(root), path, 0 });
}

int root_hold_folder(const struct root *root, const char *name)
{
    return root_is_foreign(root)
               ? openat(root->fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
               : -1;
}

#include "base/fs/target_root.h"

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
#include "base/fs/mount.h"
#include "base/scope.h"
#include "base/text.h"

#define FOLDER_FLAGS (O_PATH | O_DIRECTORY | O_CLOEXEC)

// The mount counts too: another mount namespace can have other files under the same folder.
struct folder_id {
    u64 mount, device, inode;
};

// Where a root folder is. The top of a mount namespace is never unmounted, but what a process
// entered by chroot may be, so that is looked up for each use.
struct location {
    int top_fd; // -1 for our own root folder.
    u64 top_mount;
    char *chroot_path; // From the top; NULL if it is the top.
    struct folder_id chroot_id;
    bool is_container;
};

struct root {
    struct location at;
    struct root *keeper; // Owns what is in `at`, unless it is NULL.
    u32 users;
    u32 id; // Of the live process, or 0.
    struct user_credentials credentials;
    _Atomic u32 later_uid; // Of a process that was root's at first.
};

static struct folder_id folder_id_of(int fd)
{
    struct stat status = { 0 };
    fstat(fd, &status);
    return (struct folder_id){ mount_of(fd), status.st_dev, status.st_ino };
}

static bool is_folder(int fd, struct folder_id wanted)
{
    struct folder_id id = fd < 0 ? (struct folder_id){ 0 } : folder_id_of(fd);
    return id.mount && memcmp(&id, &wanted, sizeof(id)) == 0;
}

static bool is_our_root(int fd)
{
    scoped(fd_close) int ours = open("/", FOLDER_FLAGS);
    return is_folder(fd, folder_id_of(ours));
}

static u64 namespace_of(u32 id, const char *kind)
{
    char path[48];
    snprintf(path, sizeof(path), "/proc/%u/ns/%s", id, kind);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

// Whether it has pids of its own, or else is the first process of its mount namespace.
static bool runs_apart(u32 id)
{
    static const char key[] = "\nPPid:\t";
    if (namespace_of(id, "pid") != namespace_of((u32)getpid(), "pid"))
        return true;
    scoped(memory_free) char *path = text_format("/proc/%u/status", id);
    scoped(buffer_free) struct buffer status = { 0 };
    const char *parent = file_read(path, 4096, &status) ? strstr(buffer_text(&status), key) : NULL;
    return parent && namespace_of((u32)strtoul(parent + sizeof(key) - 1, NULL, 10), "mnt") !=
                         namespace_of(id, "mnt");
}

// The kernel gives a folder's path from our root if it is under that, and else from the top of its
// mount namespace.
static struct location locate(u32 id, int fd)
{
    struct location at = { .top_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0) };
    char path[PATH_MAX];
    if (file_path_of(fd, path) && !text_equal(path, "/")) {
        at.chroot_path = text_copy(path);
        at.chroot_id = folder_id_of(fd);
        for (const char *slash = path; at.top_fd >= 0 && slash; slash = strchr(slash + 1, '/')) {
            scoped(fd_close) int below = at.top_fd;
            at.top_fd = openat(below, "..", FOLDER_FLAGS);
        }
        if (is_our_root(at.top_fd))
            fd_close(&at.top_fd);
    }
    at.top_mount = at.top_fd < 0 ? 0 : mount_of(at.top_fd);
    at.is_container = !at.chroot_path && runs_apart(id);
    return at;
}

// Leaves *out at -1 for our own root. False, with errno set, if the folder is no longer there.
static bool open_folder(const struct root *root, int *out)
{
    if (!root_is_foreign(root))
        return true;
    const struct location *at = &root->at;
    if (!at->chroot_path)
        return (*out = fcntl(at->top_fd, F_DUPFD_CLOEXEC, 0)) >= 0;
    *out = at->top_fd < 0 ? open(at->chroot_path, FOLDER_FLAGS)
                          : openat(at->top_fd, at->chroot_path + 1, FOLDER_FLAGS);
    if (is_folder(*out, at->chroot_id))
        return true;
    fd_close(out);
    scoped(memory_free) char *link = text_format("/proc/%u/root", root->id);
    *out = open(link, FOLDER_FLAGS);
    bool is_found = is_folder(*out, at->chroot_id);
    errno = ENOENT;
    return is_found;
}

static struct root *root_new(u32 id, struct user_credentials credentials)
{
    struct root *root = alloc_new(struct root);
    *root = (struct root){ .at.top_fd = -1, .users = 1, .id = id, .credentials = credentials };
    return root;
}

static struct user_credentials last_known_rights(const struct root *root)
{
    if (!root)
        return (struct user_credentials){ 0 };
    u32 later_uid = root->later_uid;
    return later_uid ? user_credentials_without_groups(later_uid) : root->credentials;
}

// Root's process may have given up its privileges since we last looked. Should its pid have gone to
// another process, the answer is only the stricter for it.
static struct user_credentials current_rights(const struct root *root)
{
    struct user_credentials now;
    if (root && root->id && !root->credentials.uid && user_credentials_of_process(root->id, &now) &&
        now.uid && (!root->later_uid || root->later_uid == now.uid))
        return now;
    return last_known_rights(root);
}

static void borrow_folder(struct root *root, struct root *lender)
{
    if (!root_is_foreign(lender))
        return;
    root->at = lender->at;
    root->keeper = root_share(lender->keeper ?: lender);
}

struct root *root_of_folder(const char *path, struct user_credentials credentials)
{
    int fd = path ? open(path, FOLDER_FLAGS) : -1;
    if (path && fd < 0)
        return NULL;
    struct root *root = root_new(0, credentials);
    root->at.top_fd = fd;
    return root;
}

struct root *root_of_process(u32 id, struct root *before)
{
    struct user_credentials credentials;
    struct root *root =
        root_new(id, user_credentials_of_process(id, &credentials) ? credentials
                                                                   : last_known_rights(before));
    char path[32];
    snprintf(path, sizeof(path), "/proc/%u/root", id);
    scoped(fd_close) int fd = open(path, FOLDER_FLAGS);
    if (fd < 0)
        borrow_folder(root, before);
    else if (!is_our_root(fd))
        root->at = locate(id, fd);
    return root;
}

struct root *root_of_child(u32 pid, struct root *parent)
{
    if (parent && (parent->credentials.uid || !parent->id))
        return root_share(parent);
    struct root *root = root_new(pid, (struct user_credentials){ 0 });
    root->later_uid = parent ? parent->later_uid : 0;
    borrow_folder(root, parent);
    return root;
}

void root_note_user(struct root *root, u32 uid)
{
    if (root && root->id && uid && !root->credentials.uid && !root->later_uid)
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
        if (!keeper) {
            fd_close(&root->at.top_fd);
            free(root->at.chroot_path);
        }
        free(root);
        root = keeper;
    }
}

u32 root_process(const struct root *root)
{
    return root ? root->id : 0;
}

bool root_is_foreign(const struct root *root)
{
    return root && (root->at.top_fd >= 0 || root->at.chroot_path);
}

bool root_is_container(const struct root *root)
{
    return root && root->at.is_container;
}

bool root_may_hold(const struct root *root, int fd)
{
    if (!root || !root->id)
        return true;
    u64 mount = mount_of(fd);
    return !mount || mount == root->at.top_mount || mount_is_ours(mount);
}

static struct user_credentials on_host(const struct root *root, struct user_credentials credentials)
{
    return !credentials.uid && root_is_foreign(root)
               ? user_credentials_without_groups(CREDENTIALS_NOBODY)
               : credentials;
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
    struct user_credentials credentials = current_rights(root);
    return user_credentials_open(&credentials, folder_fd, open_requested,
                                 &(struct request){ folder_fd, path, flags });
}

int root_open_file(const struct root *root, const char *path, int flags)
{
    scoped(fd_close) int folder = -1;
    return open_folder(root, &folder) ? root_open_file_in(root, folder, path, flags) : -1;
}

int root_open_host_file(const struct root *root, const char *path)
{
    struct user_credentials credentials = on_host(root, current_rights(root));
    return user_credentials_open(&credentials, -1, open_requested,
                                 &(struct request){ -1, path, 0 });
}

int root_open_held_file(const struct root *root, const char *path)
{
    scoped(fd_close) int folder = -1;
    return open_folder(root, &folder) ? open_requested(&(struct request){ folder, path, 0 }) : -1;
}

// A file server may refuse root what it allows the user.
int root_reopen_file(const struct root *root, const char *path)
{
    int top_fd = root ? root->at.top_fd : -1;
    int fd = open_requested(&(struct request){ top_fd, path, 0 });
    return fd < 0 && errno == EACCES ? root_open_file_in(root, top_fd, path, 0) : fd;
}

int root_hold_folder(const struct root *root, const char *name)
{
    return root_is_container(root) ? openat(root->at.top_fd, name, FOLDER_FLAGS | O_NOFOLLOW) : -1;
}
